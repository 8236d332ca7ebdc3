// Runs an exported model on raw frames from stdin, and prints a line for each. See docs/cpp.md.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>

static int64_t Side(const std::string& text) {
  char* end = nullptr;
  const int64_t side = std::strtoll(text.c_str(), &end, 10);
  if (*end || side < 1 || side > INT16_MAX) throw std::runtime_error("bad frame side: " + text);
  return side;
}

static void Run(const char* model, int64_t width, int64_t height, const char* roi_prefix) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);  // recent onnxruntime builds upload usage data
  Ort::Env env(ORT_LOGGING_LEVEL_FATAL);    // errors arrive as exceptions
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);  // the model's steps are too small to share out
  Ort::Session session(env, model, options);
  Ort::AllocatorWithDefaultOptions allocator;
  auto metadata = [&](const char* key) -> std::string {
    auto value = session.GetModelMetadata().LookupCustomMetadataMapAllocated(key, allocator);
    if (!value) throw std::runtime_error("not a model from palm-compile export");
    return value.get();
  };
  auto lines = [&](const char* key) {
    std::vector<std::string> list;
    std::istringstream text(metadata(key));
    for (std::string line; std::getline(text, line);) list.push_back(line);
    return list;
  };
  const bool stream = metadata("stream") == "1", yuv = metadata("pixels") == "yuv";
  const auto hints = lines("hints");
  const auto states = stream ? lines("capture_states") : std::vector<std::string>();
  std::map<std::string, std::vector<int64_t>> shapes;
  for (size_t i = 0; i < session.GetInputCount(); ++i) {
    shapes[session.GetInputNameAllocated(i, allocator).get()] =
        session.GetInputTypeInfo(i).GetTensorTypeAndShapeInfo().GetShape();
  }

  // The inputs are views of these buffers, so they are made once. A yuv frame is NV12.
  const int64_t area = width * height, row = (width + 1) / 2 * 2, uv = row * ((height + 1) / 2);
  const int64_t depth = shapes["image"].size() == 3 ? shapes["image"][2] : 1;
  std::vector<uint8_t> frame(yuv ? area + uv : area * depth);
  std::vector<float> state(stream ? shapes["state"][0] : 0);  // zeros start afresh
  int32_t layout[] = {int(width), int(height), int(width), int(row), 2, 0, 0};
  std::vector<const char*> names;
  std::vector<Ort::Value> inputs;
  auto add = [&](const char* name, auto* data, int64_t count, std::vector<int64_t> shape = {}) {
    if (shape.empty()) shape = {count};
    auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    names.push_back(name);
    inputs.push_back(Ort::Value::CreateTensor(memory, data, count, shape.data(), shape.size()));
  };
  if (yuv) {
    add("y", frame.data(), area);
    add("u", frame.data() + area, uv);
    add("v", frame.data() + area + 1, uv - 1);
    add("layout", layout, 7);
  } else {
    shapes["image"][0] = height, shapes["image"][1] = width;
    add("image", frame.data(), frame.size(), shapes["image"]);
  }
  if (stream) add("state", state.data(), state.size());

  std::vector<const char*> wanted = {"found", "usable",  "side", "hint",
                                     "score", "quality", "roi",  "valleys"};
  enum { kFound, kUsable, kSide, kHint, kScore, kQuality, kRoi, kValleys, kNext, kState, kHeld };
  if (stream) wanted.insert(wanted.end(), {"next_state", "capture_state", "captured_roi"});
  const int roi_size = std::stoi(metadata("roi_size")), roi_area = roi_size * roi_size;
  for (int64_t n = 0; std::cin.read(reinterpret_cast<char*>(frame.data()), frame.size()); ++n) {
    auto out = session.Run(Ort::RunOptions(), names.data(), inputs.data(), inputs.size(),
                           wanted.data(), wanted.size());
    if (stream) std::copy_n(out[kNext].GetTensorData<float>(), state.size(), state.begin());
    const bool usable = *out[kUsable].GetTensorData<bool>();
    const int hint = *out[kHint].GetTensorData<int32_t>();
    const uint8_t* roi = out[kRoi].GetTensorData<uint8_t>();
    std::cout << n << " found=" << *out[kFound].GetTensorData<bool>() << " usable=" << usable
              << " side=" << *out[kSide].GetTensorData<int32_t>() << " hint=" << hint
              << " score=" << *out[kScore].GetTensorData<float>()
              << " quality=" << *out[kQuality].GetTensorData<float>()
              << " roi_mean=" << std::accumulate(roi, roi + roi_area, 0.0) / roi_area;
    const float* valleys = out[kValleys].GetTensorData<float>();
    for (int i = 0; i < 4; ++i) {
      std::cout << ' ' << "ABCD"[i] << '=' << valleys[2 * i] << ',' << valleys[2 * i + 1];
    }
    std::cout << " # " << hints[hint] << std::endl;
    const bool keep = stream ? states[*out[kState].GetTensorData<int32_t>()] == "captured" : usable;
    if (keep && roi_prefix) {
      const std::string path = roi_prefix + std::to_string(n) + ".pgm";
      std::ofstream file(path, std::ios::binary);
      file << "P5 " << roi_size << ' ' << roi_size << " 255\n";
      file.write(static_cast<const char*>(out[stream ? kHeld : kRoi].GetTensorRawData()), roi_area);
      if (!file.flush()) throw std::runtime_error("cannot write " + path);
    }
  }
  if (std::cin.gcount()) throw std::runtime_error("the last frame is short: check size and format");
}

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) throw std::runtime_error("give MODEL WIDTH HEIGHT [ROI_PREFIX]");
  Run(argv[1], Side(argv[2]), Side(argv[3]), argv[4]);
} catch (const std::exception& error) {
  std::cerr << "palm: " << error.what() << '\n';
  return 1;
}
