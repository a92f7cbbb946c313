#include "access.hpp"

#include "artifacts/text.hpp"

namespace kbuild::detail {

static_assert(sizeof(Owner) == sizeof(Keep));
static_assert(alignof(Owner) == alignof(Keep));

Owner::Owner() noexcept { new (storage_) Keep(); }
Owner::Owner(const Owner& other) noexcept { new (storage_) Keep(Access::keep(other)); }
Owner::Owner(Owner&& other) noexcept { new (storage_) Keep(std::move(Access::keep(other))); }
Owner::~Owner() { std::destroy_at(&Access::keep(*this)); }

Owner& Owner::operator=(Owner other) noexcept {
  Access::keep(*this).swap(Access::keep(other));
  return *this;
}

void fail_moved_from(std::string_view what) {
  throw Error(
      ErrorCode::moved_from,
      artifacts::cat(what,
                     " was moved from, or never given a value; use the object that now holds it"));
}

}  // namespace kbuild::detail
