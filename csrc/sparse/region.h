// Which pixels of a batch of images must be computed: one span in each row.
#pragma once

#include <algorithm>
#include <vector>

namespace ocr::sparse {

struct Window {
  int size, stride, padding;

  int outputs(int inputs) const { return (inputs + 2 * padding - size) / stride + 1; }
};

struct Span {
  int begin = 0, end = 0;
  int before = 0;  // the pixels in earlier rows, which is where this row's are stored

  void include(int from, int to) {
    if (from >= to) return;
    begin = begin < end ? std::min(begin, from) : from, end = std::max(end, to);
  }
};

struct Region {
  int height, width;
  std::vector<Span> rows = {};  // (images, height)

  void clear(int images) { rows.assign(size_t(images) * height, Span{}); }

  void fill(int images) { rows.assign(size_t(images) * height, Span{0, width}); }

  // Adds the pixels whose window on `source` touches that region.
  void include(const Region& source, Window window) {
    for (int row = 0; row < int(rows.size()); ++row) {
      const int top = row % height * window.stride - window.padding;
      for (int y = std::max(top, 0); y < std::min(top + window.size, source.height); ++y) {
        const Span span = source.rows[row / height * source.height + y];
        if (span.begin == span.end) continue;
        const int first = std::max(span.begin + window.padding - window.size + window.stride, 0) / window.stride;
        rows[row].include(first, std::min((span.end - 1 + window.padding) / window.stride + 1, width));
      }
    }
  }

  void cut_to(const Region& other) {
    for (size_t row = 0; row < rows.size(); ++row) {
      Span& span = rows[row];
      span.begin = std::max(span.begin, other.rows[row].begin);
      span.end = std::max(std::min(span.end, other.rows[row].end), span.begin);
    }
  }

  // Gives each pixel its place in storage, and returns how many there are.
  int number() {
    int total = 0;
    for (Span& span : rows) span.before = total, total += span.end - span.begin;
    return total;
  }

  // Calls visit(i, image, y, x) for the pixels numbered first + i, up to `count` of them.
  template <typename Visit>
  void each(int first, int count, Visit visit) const {
    auto span = std::partition_point(rows.begin(), rows.end(), [&](Span s) { return s.before <= first; }) - 1;
    for (int i = 0; i < count; ++span) {
      const int row = int(span - rows.begin()), image = row / height, y = row % height;
      for (int x = span->begin + first + i - span->before; x < span->end && i < count; ++x) visit(i++, image, y, x);
    }
  }
};

}  // namespace ocr::sparse
