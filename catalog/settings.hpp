#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <span>

#include "base/document.hpp"
#include "catalog/train_spec.hpp"

namespace drover::catalog {

/// A key's place in TrainSpec, and how its value is read and written there.
struct SettingField {
  /// Throws, naming the file and the line, if the key cannot have that value.
  std::function<void(const Value&, TrainSpec&)> read;
  std::function<std::string(const TrainSpec&)> text;
  std::function<nlohmann::ordered_json(const TrainSpec&)> to_json;
  std::function<void(const nlohmann::ordered_json&, TrainSpec&)> from_json;
  std::string_view type = "string";  ///< As the manual calls it.
  std::vector<std::string> choices;  ///< Empty unless the key takes one of a few words.
};

/// One key of [train]. A row that says nothing of resuming or the model card gets the safest rule.
struct Setting {
  /// What `launch --resume` does if the value has changed.
  enum class Resume {
    refused,
    refused_if_resized,  ///< A list whose values may change, and whose length may not.
    reported,
    ignored,  ///< It decides only where or how fast the job runs.
  };
  /// Whether model.json has the value under this key, so that `predict` takes it from the model.
  enum class Card { stored, left_out };
  enum class Init { left_out, commented, shown };

  /// When a key has an effect. A model's own keys are listed in its row instead.
  struct Condition {
    bool (*holds)(const TrainSpec&) = nullptr;
    std::string_view only_on;  ///< For the "no effect" notice. Empty: no notice.
  };

  std::string_view key;
  SettingField field;
  Resume resume = Resume::refused;
  Card card = Card::stored;
  Condition condition;

  std::string help;  ///< The manual's entry, in Markdown.
  /// What the manual gives as the default, where that is not TrainSpec's value. "-" for none.
  std::string_view default_text;
  Init init = Init::left_out;   ///< How `drover init` writes it.
  std::string_view init_value;  ///< An example, in place of the default.
  std::string_view init_comment;

  bool applies(const TrainSpec& train) const;
  /// What the key affects, as in "link prediction". Empty if that goes without saying.
  std::string scope() const;
};

std::span<const Setting> settings();

/// Reads [train], whose keys have been checked. `place` is what an error calls the section. Adds a
/// notice for each key that has no effect.
TrainSpec read_settings(const Value& section, const std::string& place,
                        std::vector<std::string>& notices);

}  // namespace drover::catalog
