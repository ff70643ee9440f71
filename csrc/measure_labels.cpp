#include "measure_labels.h"

#include <algorithm>
#include <cstring>

namespace ocr {

void run_cpu(const MeasureLabels& job) {
  Extent extents[256];
  std::fill_n(extents, 256, empty_extent(job));
  for (int y = 0; y < job.height; ++y) {
    const uint8_t* row = job.labels + size_t(y) * job.width;
    for (int begin = 0, end = 0; begin < job.width; begin = end) {
      const uint8_t label = row[begin];
      const uint64_t eight = label * 0x0101010101010101u;
      while (end + 8 <= job.width && !std::memcmp(row + end, &eight, 8)) end += 8;
      while (end < job.width && row[end] == label) ++end;
      if (label != 0) include(extents[label], y, begin, end);
    }
  }
  for (int n = 0; n < job.count; ++n) write_measures(job, n, extents[n + 1]);
}

}  // namespace ocr
