#include "source/slice/words.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "artifacts/text.hpp"

namespace kbuild::tool::slice {
namespace {

constexpr std::size_t first_capacity = std::size_t{1} << 14;

constexpr std::pair<Word, std::string_view> known_words[] = {
    {word::keyword,
     "alignof __alignof __alignof__ and_eq bitand bitor break case compl continue default do else "
     "export false goto if not not_eq nullptr or_eq return sizeof switch true while xor xor_eq "
     "__real__ __imag__ __null"},
    {word::specifier,
     "const __const __const__ volatile __volatile __volatile__ mutable register thread_local "
     "__thread virtual constinit typename __restrict __restrict__ __extension__ _Complex "
     "__complex__ _Noreturn _Nullable _Nonnull"},
    {word::builtin_type,
     "void bool char wchar_t char16_t char32_t short int long signed __signed __signed__ unsigned "
     "float double __int128"},
    {word::type_operator,
     "decltype __decltype typeof __typeof __typeof__ __underlying_type _Atomic"},
    {word::attribute,
     "__attribute__ __attribute alignas _Alignas __declspec asm __asm __asm__ noexcept throw"},
    {word::cast, "static_cast dynamic_cast const_cast reinterpret_cast"},
    {word::class_key, "class struct union"},
    {word::coroutine, "co_await co_yield co_return"},
    {word::connective, "and or"},
    {word::allocation, "new delete"},
    {word::auto_, "auto"},
    {word::catch_, "catch"},
    {word::concept_, "concept"},
    {word::constexpr_, "constexpr consteval"},
    {word::enum_, "enum"},
    {word::explicit_, "explicit"},
    {word::extern_, "extern"},
    {word::for_, "for"},
    {word::friend_, "friend"},
    {word::inline_, "inline __inline __inline__"},
    {word::namespace_, "namespace"},
    {word::operator_, "operator"},
    {word::access, "public protected private"},
    {word::requires_, "requires"},
    {word::static_, "static"},
    {word::static_assert_, "static_assert _Static_assert"},
    {word::template_, "template"},
    {word::this_, "this"},
    {word::try_, "try"},
    {word::typedef_, "typedef"},
    {word::typeid_, "typeid"},
    {word::using_, "using"},
    {word::final_, "final"},
    {word::override_, "override"},
    {word::global, "global"},
    {word::tile_global, "tile_global"},
    {word::device, "device"},
    {word::constant, "constant"},
    {word::managed, "managed"},
    {word::shared, "shared"},
    {word::used, "used"},
    {word::std_, "std"},
};

/// Of the two ends and the length only: lexing spends most of its time here.
std::size_t quick_hash(std::string_view text) {
  std::array<std::uint64_t, 2> ends{};
  if (text.size() >= sizeof ends[0]) {
    std::memcpy(ends.data(), text.data(), sizeof ends[0]);
    std::memcpy(&ends[1], text.data() + text.size() - sizeof ends[1], sizeof ends[1]);
    // Generated names often differ only in the middle.
    for (std::size_t at = 8; at + 8 < text.size(); ++at)
      ends[0] = ends[0] * 31 + static_cast<unsigned char>(text[at]);
  } else {
    for (const char c : text) ends[0] = ends[0] << 8 | static_cast<unsigned char>(c);
  }
  constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
  const std::uint64_t mixed = (ends[0] * odd + ends[1] + text.size()) * odd;
  return (mixed ^ mixed >> 32) * odd >> 32;
}

}  // namespace

Dictionary::Dictionary() : slots_(first_capacity), spellings_(word::first_free) {
  for (const auto& [number, spellings] : known_words) {
    spellings_[number] = spellings;
    for (const std::string_view spelling : artifacts::split(spellings, " "))
      insert(spelling, number);
  }
}

std::size_t Dictionary::slot_of(std::string_view spelling) const {
  for (std::size_t at = quick_hash(spelling);; ++at) {
    const Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.word == word::none || std::string_view(slot.text, slot.size) == spelling)
      return at & (slots_.size() - 1);
  }
}

void Dictionary::insert(std::string_view spelling, Word number) {
  slots_[slot_of(spelling)] = {spelling.data(), static_cast<std::uint32_t>(spelling.size()),
                               number};
}

Word Dictionary::add(std::string_view spelling) {
  if (const Word known = find(spelling)) return known;
  if (spellings_.size() * 2 > slots_.size()) {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 4))) {
      if (slot.word != word::none) insert({slot.text, slot.size}, slot.word);
    }
  }
  const auto number = static_cast<Word>(spellings_.size());
  spellings_.push_back(spelling);
  insert(spelling, number);
  return number;
}

}  // namespace kbuild::tool::slice
