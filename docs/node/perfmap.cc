// This add-on makes a running Node process write a perf map: first for the code that it has, then for all that it makes.
#include <node.h>
#include <unistd.h>
#include <v8-profiler.h>

#include <cstdio>
#include <string>
#include <unordered_map>

class PerfMap : public v8::CodeEventHandler {
 public:
  PerfMap(v8::Isolate *isolate, FILE *file) : CodeEventHandler(isolate), isolate(isolate), file(file) {}

  void Handle(v8::CodeEvent *event) override {
    std::string name;
    if (event->GetCodeType() == v8::kRelocationType) {  // The collector has moved code, and does not say whose.
      auto moved = names.extract(event->GetPreviousCodeStartAddress());
      if (moved.empty()) return;
      name = moved.mapped();
    } else {
      name = text(event->GetFunctionName());
      if (name.empty()) name = event->GetComment() && *event->GetComment() ? event->GetComment() : "(anonymous)";
      if (auto script = text(event->GetScriptName()); !script.empty()) name += " " + script + ":" + std::to_string(event->GetScriptLine());
      name = name.substr(0, name.find('\n'));
    }
    fprintf(file, "%zx %zx %s\n", event->GetCodeStartAddress(), event->GetCodeSize(), name.c_str());
    fflush(file);
    names[event->GetCodeStartAddress()] = name;
  }

 private:
  std::string text(v8::Local<v8::String> value) { return value.IsEmpty() ? "" : *v8::String::Utf8Value(isolate, value); }

  v8::Isolate *isolate;
  FILE *file;
  std::unordered_map<uintptr_t, std::string> names;
};

NODE_MODULE_INIT() {
  static PerfMap *map;
  if (map) return;
  std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  unlink(path.c_str());
  v8::Isolate *isolate = v8::Isolate::GetCurrent();
  if (FILE *file = fopen(path.c_str(), "wxe")) {
    map = new PerfMap(isolate, file);
    map->Enable();
  } else {
    isolate->ThrowException(node::ErrnoException(isolate, errno, "fopen", nullptr, path.c_str()));
  }
}
