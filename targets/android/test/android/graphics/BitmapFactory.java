package android.graphics;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.io.InputStream;
import javax.imageio.ImageIO;

/** Stands in for Android's, with the JDK's decoders. */
public final class BitmapFactory {
    public static Bitmap decodeStream(InputStream stream) throws IOException {
        BufferedImage image = ImageIO.read(stream);
        int width = image.getWidth(), height = image.getHeight();
        int[] colours = image.getRGB(0, 0, width, height, null, 0, width);
        return Bitmap.createBitmap(colours, width, height, Bitmap.Config.ARGB_8888);
    }
}
