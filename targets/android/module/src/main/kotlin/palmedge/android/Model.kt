package palmedge.android

import ai.onnxruntime.OnnxJavaType
import ai.onnxruntime.OnnxTensor
import ai.onnxruntime.OrtEnvironment
import ai.onnxruntime.OrtException
import ai.onnxruntime.OrtSession
import ai.onnxruntime.TensorInfo
import android.content.res.AssetManager
import android.system.Os
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.nio.FloatBuffer
import java.util.concurrent.locks.ReentrantReadWriteLock
import kotlin.concurrent.read
import kotlin.concurrent.write

/** The exported model, and the small one that turns a bitmap's pixels into its planes. */
internal class Model(assets: AssetManager) : AutoCloseable {
    init {
        Os.setenv("ORT_DISABLE_TELEMETRY", "1", false) // onnxruntime reads it as it starts
    }

    private val runtime = OrtEnvironment.getEnvironment()
    private val palm = open(assets, "palm.onnx")
    private val toPlanes = open(assets, "planes.onnx")
    private val stateShape = (palm.inputInfo["state"]?.info as TensorInfo?)?.shape
    private val zeros = newState()
    private val lock = ReentrantReadWriteLock() // to free a session while it runs would crash
    private var closed = false

    /** Zeros, which start a stream afresh. Null if the model is one for stills. */
    fun newState(): FloatBuffer? = stateShape?.let {
        ByteBuffer.allocateDirect(4 * it[0].toInt()).order(ByteOrder.nativeOrder()).asFloatBuffer()
    }

    /** Runs a frame and moves `state` on; null is a still. Outputs last until `use` returns. */
    fun <T> run(frame: Frame, state: FloatBuffer?, use: (Outputs) -> T): T = lock.read {
        check(!closed) { "the PalmFinder is closed" }
        val owned = ArrayList<AutoCloseable>()
        try {
            val inputs = HashMap<String, OnnxTensor>()
            for ((name, bytes) in frame.buffers) {
                val shape = longArrayOf(bytes.remaining().toLong())
                inputs[name] = OnnxTensor.createTensor(runtime, bytes, shape, OnnxJavaType.UINT8)
                    .also(owned::add)
            }
            inputs["layout"] = OnnxTensor.createTensor(runtime, frame.layout).also(owned::add)
            if ("rgba" in inputs) {
                val planes = toPlanes.run(inputs).also(owned::add)
                inputs.clear()
                for ((name, value) in planes) inputs[name.removePrefix("to_")] = value as OnnxTensor
            }
            (state ?: zeros)?.let {
                inputs["state"] = OnnxTensor.createTensor(runtime, it, stateShape).also(owned::add)
            }
            val outputs = Outputs(palm.run(inputs).also(owned::add))
            state?.duplicate()?.put(outputs["next_state"].floatBuffer)
            use(outputs)
        } catch (error: OrtException) {
            val cause = Regex("Name:'palmedge: (.+?)' Status").find("$error") ?: throw error
            throw IllegalArgumentException(cause.groupValues[1], error)
        } finally {
            owned.forEach { it.close() }
        }
    }

    override fun close() = lock.write {
        if (!closed) listOf(palm, toPlanes).forEach { it.close() }
        closed = true
    }

    private fun open(assets: AssetManager, name: String) = OrtSession.SessionOptions().use {
        it.setIntraOpNumThreads(1) // the steps are too small to share out
        runtime.createSession(assets.open("palmedge/$name").use { file -> file.readBytes() }, it)
    }
}

internal class Outputs(private val result: OrtSession.Result) {
    operator fun get(name: String) = result.get(name).get() as OnnxTensor
}
