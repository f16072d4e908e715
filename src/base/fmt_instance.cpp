// fmt's headers, compiled once: no fmt library is linked, since Debian has no static one. Where this does not
// suit the installed version, cmake/Dependencies.cmake falls back on FMT_HEADER_ONLY, which builds more slowly.
#ifndef FMT_HEADER_ONLY
#include <fmt/format-inl.h>

FMT_BEGIN_NAMESPACE
namespace detail {
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
#if FMT_VERSION >= 100000 && FMT_VERSION < 110100
template void vformat_to(buffer<char>&, string_view, vformat_args<>::type, locale_ref);
#endif
}  // namespace detail
FMT_END_NAMESPACE
#endif
