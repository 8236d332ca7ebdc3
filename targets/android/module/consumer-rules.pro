# onnxruntime's native code looks up its Java classes by name, and its own rules do not keep them.
-keep class ai.onnxruntime.** { *; }
