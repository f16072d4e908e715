#pragma once

#include "base/environment.hpp"
#include "job/layers.hpp"

namespace shunter {

/// A site that can be given by name.
struct NamedSite {
  std::string name;
  std::string path;             ///< "built-in:NAME" for one that is shipped
  std::string_view built_in{};  ///< its text
};

/// Where NAME.toml is looked for, in order: the folders in SHUNTER_SITE, then XDG's, then /etc.
Strings site_folders(const Environment& env);

/// In the order of the search, the shipped ones last. Of two with one name only the first is listed.
std::vector<NamedSite> named_sites(const Environment& env);

/// The site used without --site: the one that SHUNTER_SITE names, else one called "default", else none.
std::string default_site(const Environment& env);

/// A file, or a name from the search path.
Expected<NamedSite> find_site(const std::string& given, const Environment& env);

Source read_site(const NamedSite& site);

/// From "SITE" or "SITE:PARTITION"; empty text is this machine.
Source load_site(const std::string& given, const Environment& env);

}  // namespace shunter
