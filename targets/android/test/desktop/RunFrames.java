package desktop;

import android.graphics.PointF;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import palmedge.android.Frame;
import palmedge.android.NamesKt;
import palmedge.android.Palm;
import palmedge.android.PalmFinder;
import palmedge.android.Tracker;

/** The parity matrix's host: `RunFrames still|stream FOLDER`. docs/emulation.md has the formats. */
public final class RunFrames {
    public static void main(String[] args) throws IOException {
        Path folder = Path.of(args[1]);
        try (PalmFinder finder = open(folder); Tracker tracker = finder.tracker()) {
            frames(folder).forEach((name, frame) -> {
                Palm palm = args[0].equals("stream") ? tracker.update(frame) : finder.find(frame);
                System.out.println(name + " " + line(palm));
            });
        }
    }

    static PalmFinder open(Path folder) {
        return new PalmFinder(new App(Map.of("palmedge/palm.onnx", folder.resolve("model.onnx"))));
    }

    static Map<String, Frame> frames(Path folder) throws IOException {
        Map<String, Frame> frames = new LinkedHashMap<>();
        for (String line : Files.readAllLines(folder.resolve("frames.txt"))) {
            String[] words = line.split(" ");
            int[] n = Arrays.stream(words).skip(1).mapToInt(Integer::parseInt).toArray();
            String stem = folder.resolve(words[0]) + ".";
            ByteBuffer y = read(stem + "y"), u = read(stem + "u"), v = read(stem + "v");
            frames.put(words[0], new Frame(y, u, v, n[0], n[1], n[2], n[3], n[4], n[5], n[6] == 1));
        }
        return frames;
    }

    private static ByteBuffer read(String file) throws IOException {
        byte[] bytes = Files.readAllBytes(Path.of(file));
        return ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
    }

    private static String line(Palm palm) {
        boolean found = palm.isFound();
        double mean = 0;
        for (byte level : found ? palm.getRoi() : new byte[0]) mean += level & 255;
        List<Number> numbers = new ArrayList<>(List.of(
            found ? 1 : 0, palm.isUsable() ? 1 : 0, found ? palm.getSide().ordinal() : -1,
            NamesKt.getHINTS().indexOf(palm.getHint()), palm.getScore(), palm.getQuality(),
            mean / palm.getRoiSize() / palm.getRoiSize()));
        for (PointF point : found ? palm.getValleys() : Collections.nCopies(4, new PointF())) {
            numbers.addAll(List.of(point.x, point.y));
        }
        return numbers.stream().map(String::valueOf).collect(Collectors.joining(" "));
    }
}
