#pragma once

#include "launch/context.hpp"

// Nodes whose processors differ from this machine's, so that they can run none of its programs.
namespace shunter {

/// The case's node.arch if shunter was built for another; else empty.
std::string foreign_architecture(const Case& resolved);

/// The shunter-bind for nodes of an architecture, given the one for this machine.
std::string wrapper_for(std::string_view architecture, const std::string& own_wrapper);

/// How to get the wrapper and the plugin for such nodes.
std::string how_to_build_for(std::string_view architecture);

/// The shunter-bind that runs on the case's nodes. Their tuner plugin is in the lib/ beside its folder.
std::string node_wrapper(const Case& resolved, const LaunchContext& context);

/// The wrapper and the plugin, as far as the case needs them and they are not there.
Errors missing_node_files(const Case& resolved, const LaunchContext& context);

/// Whatever would run a program of one architecture on the other.
void check_architecture(const Case& resolved, const LaunchContext& context, Errors& errors);

}  // namespace shunter
