package desktop;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;
import palmedge.android.Capture;
import palmedge.android.Frame;
import palmedge.android.PalmFinder;

/**
 * The Kotlin side of benchmarks/android.py: `Measure FOLDER`. For each line `find|capture COUNT`,
 * it runs so many of the folder's frames, round and round, and prints their mean and median
 * seconds, the hands found, and the process's resident kilobytes.
 */
public final class Measure {
    public static void main(String[] args) throws IOException {
        List<Frame> frames = List.copyOf(RunFrames.frames(Path.of(args[0])).values());
        try (PalmFinder finder = RunFrames.open(Path.of(args[0]));
             Capture capture = finder.capture();
             Scanner orders = new Scanner(System.in)) {
            while (orders.hasNext()) {
                boolean still = orders.next().equals("find");
                double[] seconds = new double[orders.nextInt()];
                int hands = 0;
                for (int index = 0; index < seconds.length; index++) {
                    Frame frame = frames.get(index % frames.size());
                    long start = System.nanoTime();
                    if (!still) capture.update(frame);
                    if ((still ? finder.find(frame) : capture.getLatest()).isFound()) hands++;
                    seconds[index] = (System.nanoTime() - start) / 1e9;
                }
                Arrays.sort(seconds);
                double mean = Arrays.stream(seconds).average().orElseThrow();
                System.out.println(mean + " " + seconds[seconds.length / 2] + " " + hands + " " + resident());
            }
        }
    }

    static long resident() throws IOException {
        String status = Files.readString(Path.of("/proc/self/status"));
        return Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1"));
    }
}
