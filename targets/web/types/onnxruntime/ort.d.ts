// The packager copies onnxruntime-web's WebAssembly build to onnxruntime/ort.js in the site.
export * from "onnxruntime-web";
