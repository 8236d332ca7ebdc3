package palmedge.android

import android.graphics.Bitmap
import android.graphics.ImageFormat
import android.media.Image
import java.nio.ByteBuffer

/** A picture. `rotation` is the clockwise turn, in degrees, that makes it upright. */
class Frame private constructor(
    internal val buffers: Map<String, ByteBuffer>,
    internal val layout: IntArray,
) {
    /** YUV_420_888 planes, each from its position to its limit. Direct ones are read in place. */
    @JvmOverloads constructor(
        y: ByteBuffer,
        u: ByteBuffer,
        v: ByteBuffer,
        width: Int,
        height: Int,
        yStride: Int,
        uvStride: Int,
        uvPixelStride: Int,
        rotation: Int,
        mirrored: Boolean = false,
    ) : this(
        mapOf("y" to y.slice(), "u" to u.slice(), "v" to v.slice()),
        intArrayOf(width, height, yStride, uvStride, uvPixelStride, rotation, bit(mirrored)),
    )

    companion object {
        /** A camera's image. Close it only once the frame has been used. */
        @JvmStatic @JvmOverloads
        fun from(image: Image, rotation: Int, mirrored: Boolean = false): Frame = with(image) {
            require(format == ImageFormat.YUV_420_888) { "format $format is not YUV_420_888" }
            val (y, u, v) = planes.map { it.buffer.duplicate().apply { rewind() } }
            val (yRow, uvRow) = planes.map { it.rowStride }
            Frame(y, u, v, width, height, yRow, uvRow, planes[1].pixelStride, rotation, mirrored)
        }

        /** A copy of a bitmap's pixels. Alpha is not read. */
        @JvmStatic @JvmOverloads
        fun from(bitmap: Bitmap, rotation: Int = 0, mirrored: Boolean = false): Frame {
            val config = Bitmap.Config.ARGB_8888 // in memory: R, G, B, A
            val rgba = if (bitmap.config == config) bitmap else bitmap.copy(config, false)
            val pixels = ByteBuffer.allocateDirect(rgba.byteCount)
            rgba.copyPixelsToBuffer(pixels.duplicate())
            val layout = intArrayOf(rgba.width, rgba.height, rgba.rowBytes, rotation, bit(mirrored))
            return Frame(mapOf("rgba" to pixels), layout)
        }

        private fun bit(flag: Boolean) = if (flag) 1 else 0
    }
}
