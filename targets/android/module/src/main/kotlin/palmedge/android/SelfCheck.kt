package palmedge.android

import android.content.Context
import android.graphics.BitmapFactory
import kotlin.math.abs
import kotlin.system.measureNanoTime

/** Runs the golden pictures and times them. It takes seconds, so keep off the main thread. */
class SelfCheck(context: Context) {
    private val lines = PalmFinder(context).use { finder ->
        GOLDEN.flatMap { golden ->
            val bitmap = context.assets.open(golden.asset).use(BitmapFactory::decodeStream)
            val (frame, tracker) = Frame.from(bitmap) to finder.tracker()
            listOf(time("find ${golden.asset}", golden.find) { finder.find(frame) }) +
                time("track ${golden.asset}", golden.track) { tracker.update(frame) }
        }
    }

    @get:JvmName("isPassed")
    val passed = lines.all { it.startsWith("pass") }

    /** A line for each picture, found afresh and then tracked: the verdict, and the median time. */
    override fun toString() = lines.joinToString("\n")

    private fun time(task: String, expected: Expected, step: () -> Palm): String {
        var palm = step()
        val times = List(GOLDEN_RUNS) { measureNanoTime { palm = step() } / 1000 }.sorted()
        val points = palm.valleys.orEmpty().flatMap { listOf(it.x, it.y) }
        val mean = palm.roi?.map { it.toUByte().toInt() }?.average()
        val got = listOf(palm.side?.ordinal ?: -1, palm.quality, mean ?: 0) + points
        val same = expected.zip(got)
            .all { (wanted, number) -> abs(number.toFloat() - wanted.first) <= wanted.second }
        val line = "$task: ${times[times.size / 2]} microseconds"
        return if (same) "pass  $line" else "FAIL  $line; side, quality, ROI mean, valleys: $got"
    }
}
