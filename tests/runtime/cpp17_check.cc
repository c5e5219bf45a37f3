// Compiles only if the C++ headers need no more than C++17, and no exceptions.

#include <array>
#include <tare/import.hpp>
#include <tare/tare.hpp>
#include <tare/text.hpp>
#include <type_traits>

static_assert(std::is_nothrow_move_constructible_v<tare::Session> && !std::is_copy_constructible_v<tare::Session>);

// Called by c_test.c.
extern "C" bool RunFromCpp(const char* path, const float* x, float* y) {
  auto context = tare::Context::Create();
  auto model = tare::Model::Open(path);
  auto session = tare::Session::Open(*context, *model);
  const std::array<float, 3> input = {x[0], x[1], x[2]};
  return session && session->Resize({tare::Dims({1, 3})}) && session->Run({tare::In(input)}, {{y, 2 * sizeof(float)}});
}
