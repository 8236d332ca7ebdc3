package palmedge.android

import android.content.Context
import android.graphics.Bitmap
import android.media.Image

/** Finds the palm in pictures. Threads can share it. Closing it also ends its streams. */
class PalmFinder(context: Context) : AutoCloseable {
    private val model = Model(context.assets)

    fun find(frame: Frame): Palm = model.run(frame, null) { Palm(it, tracked = false) }

    fun find(image: Image, rotation: Int) = find(Frame.from(image, rotation))

    fun find(bitmap: Bitmap) = find(Frame.from(bitmap))

    fun tracker() = Tracker(model)

    fun capture() = Capture(model)

    override fun close() = model.close()
}

/** One camera's frames, in order. Any thread may call it; calls take turns. */
abstract class PalmStream<T> internal constructor(private val model: Model) : AutoCloseable {
    private var memory = model.newState()
    private var closed = false

    internal abstract fun read(outputs: Outputs): T

    @Synchronized fun update(frame: Frame): T {
        check(!closed) { "the ${javaClass.simpleName} is closed" }
        return model.run(frame, memory, ::read)
    }

    fun update(image: Image, rotation: Int) = update(Frame.from(image, rotation))

    fun update(bitmap: Bitmap) = update(Frame.from(bitmap))

    /** Forgets every frame so far. */
    @Synchronized open fun reset() {
        memory = model.newState()
    }

    @Synchronized override fun close() = reset().also { closed = true }
}

/** Follows one hand: quicker and steadier than a `find` on every frame. */
class Tracker internal constructor(model: Model) : PalmStream<Palm>(model) {
    override fun read(outputs: Outputs) = Palm(outputs, tracked = true)
}

/** `update` gives null until the hand has been steady and usable; then that hand's best palm. */
class Capture internal constructor(model: Model) : PalmStream<Palm?>(model) {
    private class Status(val latest: Palm, val state: CaptureState, val progress: Float)

    @Volatile private var status: Status? = null

    /** The last frame's own result. */
    val latest get() = status?.latest

    /** `CAPTURED` on one frame for each hand, and `DONE` while that hand stays. */
    val state get() = status?.state ?: CaptureState.WAITING
    val progress get() = status?.progress ?: 0f
    val hint get() = latest?.hint ?: state.hint

    override fun read(outputs: Outputs): Palm? {
        val state = CaptureState.entries[outputs["capture_state"].value as Int]
        status = Status(Palm(outputs, tracked = true), state, outputs["progress"].value as Float)
        val hasCapture = outputs["captured_side"].value != -1
        return if (hasCapture) Palm(outputs, tracked = true, of = "captured_") else null
    }

    @Synchronized override fun reset() = super.reset().also { status = null }
}
