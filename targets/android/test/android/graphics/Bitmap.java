package android.graphics;

import java.nio.Buffer;
import java.nio.ByteBuffer;

/** Stands in for Android's, whose pixels are native. Its rows are padded, as those may be. */
public final class Bitmap {
    public enum Config { RGB_565, ARGB_8888 }

    private static final int PADDING = 12;
    public final int[] colours;
    private final int width, height;
    private final Config config;

    private Bitmap(int[] colours, int width, int height, Config config) {
        this.colours = colours;
        this.width = width;
        this.height = height;
        this.config = config;
    }

    public static Bitmap createBitmap(int[] colours, int width, int height, Config config) {
        return new Bitmap(colours, width, height, config);
    }

    public Bitmap copy(Config to, boolean mutable) { return new Bitmap(colours, width, height, to); }
    public Config getConfig() { return config; }
    public int getWidth() { return width; }
    public int getHeight() { return height; }
    public int getRowBytes() { return 4 * width + PADDING; }
    public int getByteCount() { return getRowBytes() * height; }

    public void copyPixelsToBuffer(Buffer buffer) {
        if (config != Config.ARGB_8888) throw new AssertionError("these bytes would not be RGBA");
        ByteBuffer bytes = (ByteBuffer) buffer;
        for (int index = 0; index < colours.length; index++) {
            bytes.putInt(Integer.rotateLeft(colours[index], 8));
            if (index % width == width - 1) bytes.put(new byte[PADDING]);
        }
    }
}
