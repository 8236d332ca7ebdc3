package desktop;

import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.media.Image;
import java.nio.ByteBuffer;

/** A picture as most cameras give it: padded rows, V and U interleaved, and short last rows. */
final class CameraImage extends Image {
    int format = ImageFormat.YUV_420_888;
    final ByteBuffer y, u, v;
    final int width, height, yStride, uvStride;

    CameraImage(Bitmap picture) {
        width = picture.getWidth();
        height = picture.getHeight();
        yStride = width + 24;
        uvStride = width + 40;
        y = ByteBuffer.allocateDirect(yStride * (height - 1) + width);
        ByteBuffer chroma = ByteBuffer.allocateDirect(uvStride * (height / 2 - 1) + width);
        for (int row = 0; row < height; row++) {
            for (int column = 0; column < width; column++) {
                int colour = picture.colours[row * width + column];
                int r = colour >> 16 & 255, g = colour >> 8 & 255, b = colour & 255;
                double luma = 0.299 * r + 0.587 * g + 0.114 * b;
                int at = row / 2 * uvStride + column / 2 * 2;
                y.put(row * yStride + column, (byte) Math.round(luma));
                chroma.put(at, (byte) Math.round(128 + 0.713 * (r - luma)));
                chroma.put(at + 1, (byte) Math.round(128 + 0.564 * (b - luma)));
            }
        }
        v = chroma.slice(0, chroma.capacity() - 1);
        u = chroma.slice(1, chroma.capacity() - 1);
    }

    @Override public int getFormat() { return format; }
    @Override public int getWidth() { return width; }
    @Override public int getHeight() { return height; }
    @Override public long getTimestamp() { return 0; }
    @Override public void close() {}

    @Override public Plane[] getPlanes() {
        return new Plane[] {plane(y, yStride, 1), plane(u, uvStride, 2), plane(v, uvStride, 2)};
    }

    private static Plane plane(ByteBuffer buffer, int rowStride, int pixelStride) {
        return new Plane() {
            @Override public ByteBuffer getBuffer() { return buffer; }
            @Override public int getRowStride() { return rowStride; }
            @Override public int getPixelStride() { return pixelStride; }
        };
    }
}
