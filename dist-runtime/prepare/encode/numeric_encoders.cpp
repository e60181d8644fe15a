// The encoders of numbers, dates and vectors. Each flags gaps in a last feature, if the training
// rows had any; a flag that training never saw would only add noise.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/encode/column_encoder.hpp"
#include "dist-runtime/prepare/encode/sketches.hpp"
#include "dist-runtime/prepare/ingest/date_column.hpp"
#include "dist-runtime/prepare/ingest/feature_rows.hpp"

namespace drover::prepare {
namespace {

using Bins = std::vector<Histogram::Bin>;

/// None for a gap. True and false are 1 and 0.
std::optional<double> read_number(const Rows& rows, size_t column, const Cell& cell) {
  const auto number = number_in(cell);
  if (number && std::isfinite(static_cast<float>(*number))) return number;
  if (is_missing(cell)) return std::nullopt;
  if (const auto truth = boolean_in(cell)) return *truth ? 1 : 0;
  rows.refuse(strf("{} in column {} is not a {}", in_quotes(text_of(cell)),
                   rows.describe_column(column),
                   number ? "finite 32-bit number; mend it, or leave it empty"
                          : "number; write numbers with a decimal point and nothing between "
                            "thousands, or give the column another kind, such as \"category\""));
}

struct Standardiser {
  double mean = 0;
  double factor = 0;  ///< 0 for what never varied.

  /// By the mean and deviation, once `share` of the values at each end are moved inwards.
  static Standardiser of(const Bins& bins, double share) {
    const double least = quantile(bins, share);
    const double most = quantile(bins, 1 - share);
    if (least == most) return share > 0 ? of(bins, 0) : Standardiser{.mean = least};
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const Histogram::Bin& bin : bins) {
      const double value = (std::clamp(bin.value, least, most) - least) / (most - least);
      const auto weight = static_cast<double>(bin.count);
      count += weight;
      sum += weight * value;
      squares += weight * value * value;
    }
    const double mean = sum / count;
    const double factor = 1 / (std::sqrt(squares / count - mean * mean) * (most - least));
    return {.mean = least + mean * (most - least), .factor = std::isfinite(factor) ? factor : 0};
  }

  /// Linear within three deviations, and logarithmic beyond, up to 10.
  float operator()(double value) const {
    const double score = (value - mean) * factor;
    const double size = std::abs(score);
    return static_cast<float>(
        size <= 3 ? score : std::copysign(std::min(3 + std::log1p(size - 3), 10.0), score));
  }
};

/// Its parameters: the knee above which a long tail is taken logarithmically, or 0; the mean; the
/// factor; and whether gaps are flagged.
class NumberEncoder final : public ColumnEncoder {
 public:
  explicit NumberEncoder(const EncoderInput& input) : columns_(input.columns) {}

  void observe(const Rows& rows) override {
    const auto number = read(rows);
    if (number) seen_.add(*number);
    has_gaps_ |= !number;
  }

  graph::Encoder fit() const override {
    Bins bins = seen_.bins();
    const double knee = choose_knee(bins);
    for (Histogram::Bin& bin : bins) bin.value = compress(bin.value, knee);
    const auto [mean, factor] = Standardiser::of(bins, 0.01);
    return {.numbers = {knee, mean, factor, has_gaps_ ? 1.0 : 0.0}};
  }

  size_t use(const graph::Encoder& parameters) override {
    const std::vector<double>& numbers = parameters.numbers;
    if (numbers.size() != 4) return 0;
    knee_ = numbers[0];
    standardise_ = {.mean = numbers[1], .factor = numbers[2]};
    has_gaps_ = numbers[3] != 0;
    return has_gaps_ ? 2 : 1;
  }

  void encode(const Rows& rows, std::span<float> features) override {
    const auto number = read(rows);
    if (number) features[0] = standardise_(compress(*number, knee_));
    if (!number && has_gaps_) features[1] = 1;
    count_value(std::abs(features[0]) > 3 ? "far outside those of training; check their unit"
                : !number && !has_gaps_   ? "missing, and in training none was"
                                          : "");
  }

 private:
  std::optional<double> read(const Rows& rows) const {
    return columns_.empty() ? std::nullopt : read_number(rows, columns_[0], rows.cell(columns_[0]));
  }

  static double compress(double value, double knee) {
    return knee > 0 ? std::asinh(value / knee) : value;
  }

  /// Amounts and counts are mostly positive, and spread over orders of magnitude.
  static double choose_knee(Bins bins) {
    if (quantile(bins, 0.05) < 0) return 0;
    std::erase_if(bins, [](const Histogram::Bin& bin) { return bin.value <= 1e-30; });
    const double low = quantile(bins, 0.05);
    const double median = quantile(bins, 0.5);
    const double high = quantile(bins, 0.95);
    return high > 3 * low && high - median > 2.5 * (median - low) ? low : 0;
  }

  std::vector<size_t> columns_;
  Histogram seen_;
  double knee_ = 0;
  Standardiser standardise_;
  bool has_gaps_ = false;
};

/// The place within the training period, from -1 to 1, and then waves. Its parameters: the first
/// and last second of that period; whether gaps are flagged; and each wave's period in seconds.
class DateEncoder final : public ColumnEncoder {
 public:
  explicit DateEncoder(const EncoderInput& input) {
    if (!input.columns.empty()) dates_.emplace(input.table, input.columns[0], input.date_format);
  }

  void observe(const Rows& rows) override {
    const auto time = read(rows);
    if (time) seen_.add(seconds_of(*time));
    has_clock_ |= time.value_or(0) % ticks_per_day != 0;
    has_gaps_ |= !time;
  }

  graph::Encoder fit() const override {
    constexpr double day = 86'400;
    constexpr double year = 365.2425 * day;
    const Bins bins = seen_.bins();
    // Not the extremes, which may be stand-ins such as 9999-12-31.
    const double first = quantile(bins, 0.005);
    const double last = quantile(bins, 0.995);
    std::vector<double> numbers{first, last, has_gaps_ ? 1.0 : 0.0, 7 * day};
    if (has_clock_) numbers.insert(numbers.end(), {day, day / 2});
    // In less time, the season is only the trend again, and its later values are unseen.
    if (last - first >= 2 * year) numbers.push_back(year);
    return {.numbers = numbers};
  }

  size_t use(const graph::Encoder& parameters) override {
    const std::vector<double>& numbers = parameters.numbers;
    if (numbers.size() < 3) return 0;
    first_ = numbers[0];
    last_ = numbers[1];
    has_gaps_ = numbers[2] != 0;
    periods_.assign(numbers.begin() + 3, numbers.end());
    if (std::ranges::any_of(periods_, [](double period) { return period < 1; })) return 0;
    return 1 + 2 * periods_.size() + (has_gaps_ ? 1 : 0);
  }

  void encode(const Rows& rows, std::span<float> features) override {
    const auto time = read(rows);
    if (!time && has_gaps_) features.back() = 1;
    if (!time) return;
    const double seconds = seconds_of(*time);
    if (last_ > first_) {
      const double share = (std::clamp(seconds, first_, last_) - first_) / (last_ - first_);
      features[0] = static_cast<float>(2 * share - 1);
    }
    for (size_t wave = 0; wave < periods_.size(); ++wave) {
      const double turns = seconds / periods_[wave];
      const auto angle = static_cast<float>(2 * std::numbers::pi * (turns - std::floor(turns)));
      features[1 + 2 * wave] = std::sin(angle);
      features[2 + 2 * wave] = std::cos(angle);
    }
  }

 private:
  std::optional<graph::Time> read(const Rows& rows) {
    return dates_ ? dates_->read(rows) : std::nullopt;
  }
  static double seconds_of(graph::Time time) {
    return static_cast<double>(time) / ticks_per_second;
  }

  std::optional<DateColumn> dates_;
  Histogram seen_;
  bool has_clock_ = false;
  bool has_gaps_ = false;
  double first_ = 0;
  double last_ = 0;
  std::vector<double> periods_;
};

/// Its parameters: the length; one factor for all elements, so that angles are kept; and whether
/// gaps are flagged.
class VectorEncoder final : public ColumnEncoder {
 public:
  explicit VectorEncoder(const EncoderInput& input)
      : table_(input.table), columns_(input.columns) {}

  void observe(const Rows& rows) override {
    has_gaps_ |= !read(rows);
    double squares = 0;
    for (const double element : elements_) squares += element * element;
    if (squares > 0) sizes_.add(std::sqrt(squares / static_cast<double>(length_)));
  }

  graph::Encoder fit() const override {
    // The length is the column's, even if no training row shows it.
    VectorEncoder whole({.table = table_, .columns = columns_});
    whole.length_ = length_;
    for (const auto rows = table_.open(); whole.length_ == 0 && rows->next();) whole.read(*rows);
    const double size = quantile(sizes_.bins(), 0.5);
    const bool far_from_one = size > 4 || (size > 1e-30 && size < 0.01);
    return {.numbers = {static_cast<double>(std::max<size_t>(whole.length_, 1)),
                        far_from_one ? 1 / size : 1, has_gaps_ ? 1.0 : 0.0}};
  }

  size_t use(const graph::Encoder& parameters) override {
    const std::vector<double>& numbers = parameters.numbers;
    if (numbers.size() != 3 || numbers[0] < 1 || numbers[0] > max_columns) return 0;
    length_ = static_cast<size_t>(numbers[0]);
    factor_ = numbers[1];
    has_gaps_ = numbers[2] != 0;
    return length_ + (has_gaps_ ? 1 : 0);
  }

  void encode(const Rows& rows, std::span<float> features) override {
    if (!read(rows) && has_gaps_) features.back() = 1;
    for (size_t at = 0; at < elements_.size(); ++at)
      features[at] = static_cast<float>(std::clamp(elements_[at] * factor_, -1e30, 1e30));
  }

 private:
  /// Fills `elements_`, or for a gap empties it. Returns whether no element is missing.
  bool read(const Rows& rows) {
    elements_.clear();
    size_t missing = 0;
    const auto add = [&](const Cell& cell) {
      const auto number = read_number(rows, columns_[0], cell);
      elements_.push_back(number.value_or(0));
      missing += number ? 0 : 1;
    };
    for (const size_t column : columns_) {
      const Cell cell = rows.cell(column);
      if (const auto* text = std::get_if<std::string_view>(&cell)) {
        std::ranges::for_each(vector_elements(*text), add);
      } else {
        add(cell);
      }
    }
    if (missing == elements_.size()) {
      elements_.clear();
      return false;
    }
    if (length_ == 0) length_ = elements_.size();
    if (elements_.size() != length_) {
      rows.refuse(
          strf("the vector in column {} has {}, and should have {}; lists of any length "
               "are of the kind \"categories\"",
               rows.describe_column(columns_[0]), counted(elements_.size(), "value"), length_));
    }
    return missing == 0;
  }

  TableSource table_;
  std::vector<size_t> columns_;
  std::vector<double> elements_;
  Histogram sizes_;
  size_t length_ = 0;
  double factor_ = 1;
  bool has_gaps_ = false;
};

}  // namespace

std::unique_ptr<ColumnEncoder> make_number_encoder(const EncoderInput& input) {
  return std::make_unique<NumberEncoder>(input);
}

std::unique_ptr<ColumnEncoder> make_date_encoder(const EncoderInput& input) {
  return std::make_unique<DateEncoder>(input);
}

std::unique_ptr<ColumnEncoder> make_vector_encoder(const EncoderInput& input) {
  return std::make_unique<VectorEncoder>(input);
}

}  // namespace drover::prepare
