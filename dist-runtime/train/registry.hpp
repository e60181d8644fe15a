#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace drover::train {

/// Declared at file scope, this registers a factory under its name in catalog/, so a model or a
/// task needs no other list. Files that do this are linked whole, since nothing refers to them.
template <class Factory>
class Registration {
 public:
  Registration(std::string_view name, Factory* factory) { all().emplace(name, factory); }

  static Factory* find(const std::string& name) {
    if (!all().contains(name)) throw std::logic_error("no code is registered for " + name);
    return all().at(name);
  }

 private:
  static std::map<std::string, Factory*>& all() {
    static std::map<std::string, Factory*> factories;
    return factories;
  }
};

}  // namespace drover::train
