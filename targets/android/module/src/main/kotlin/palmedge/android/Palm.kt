package palmedge.android

import android.graphics.Bitmap
import android.graphics.Color
import android.graphics.PointF

enum class Side { LEFT, RIGHT }

/** What one frame shows. Points are pixels of the upright picture, and null with no hand. */
class Palm internal constructor(outputs: Outputs, tracked: Boolean, of: String = "") {
    private val captured = of.isNotEmpty()

    @get:JvmName("isFound")
    val found = captured || outputs["found"].value as Boolean

    /** Found, with no problem: fit to hand to a matcher. */
    @get:JvmName("isUsable")
    val usable = captured || outputs["usable"].value as Boolean
    val problems = if (usable) emptyList() else flagged(outputs, "problems")
    val ignored = if (captured) emptyList() else flagged(outputs, "ignored")

    /** A string resource: what to tell the person in front of the camera. */
    val hint = HINTS[outputs["hint"].value as Int]
    val side = Side.entries.getOrNull(outputs["${of}side"].value as Int)
    val score = outputs["${of}score"].value as Float
    val quality = outputs["${of}quality"].value as Float
    val handId = if (tracked && found) outputs["hand_id"].value as Int else null

    /** A (thumb-index) to D (ring-little). */
    val valleys = points(outputs, "${of}valleys")

    /** Clockwise from the ROI's top left. */
    val roiCorners = points(outputs, "${of}roi_corners")
    val roiSize = outputs["${of}roi"].info.shape[0].toInt()

    /** The palmprint, fingers up: `roiSize` rows of `roiSize` unsigned grey levels. */
    val roi = if (found) ByteArray(roiSize * roiSize) else null

    init {
        if (roi != null) outputs["${of}roi"].byteBuffer.get(roi)
    }

    fun roiBitmap(): Bitmap? = roi?.let { grey ->
        val colours = IntArray(grey.size) { Color.BLACK or grey[it].toUByte().toInt() * 0x010101 }
        Bitmap.createBitmap(colours, roiSize, roiSize, Bitmap.Config.ARGB_8888)
    }

    private fun flagged(outputs: Outputs, name: String): List<Problem> =
        (outputs[name].value as BooleanArray).let { f -> Problem.entries.filter { f[it.ordinal] } }

    private fun points(outputs: Outputs, name: String): List<PointF>? =
        if (found) outputs[name].floatBuffer.run { List(4) { PointF(get(), get()) } } else null
}
