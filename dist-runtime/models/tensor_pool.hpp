#pragma once

namespace drover {

/// Makes LibTorch keep the memory of large tensors on the CPU for the next ones, in huge pages.
/// Every step frees many megabytes and takes about as many, and the kernel would charge a fault for
/// each page of them. Telling malloc to keep them instead fragments its heap to twice the size.
void pool_large_tensors();

}  // namespace drover
