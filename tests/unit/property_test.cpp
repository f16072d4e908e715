// Seeded by RC_PARAMS; see tests/CMakeLists.txt.
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <re2/re2.h>

#include <algorithm>

#include "judge/judge.hpp"
#include "machines.hpp"
#include "place/deal_cores.hpp"

namespace shunter {
namespace {

int between(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

Machine any_machine() {
  Shape shape{between(1, 4), between(1, 4), between(1, 12), between(1, 4), between(1, 12)};
  const int nodes = shape.packages * shape.nodes_per_package;
  const int lowest_node = between(0, 3) == 0 ? -1 : 0;
  for (int i = between(0, 8); i > 0; --i) shape.gpu_nodes.push_back(between(lowest_node, nodes - 1));
  for (int i = between(0, 6); i > 0; --i) shape.nic_nodes.push_back(between(0, nodes - 1));
  Machine machine = make_machine(shape);
  for (int i = between(0, 3); i > 0; --i) {
    const int first = between(0, machine.cpus.last());
    const IdSet withheld =
        between(0, 1) == 0 ? IdSet::range(first, first + between(0, 20)) : machine.cpus_of({between(0, nodes - 1)});
    if (!withheld.contains(machine.allowed_cpus)) machine.allowed_cpus -= withheld;
  }
  if (nodes > 1 && between(0, 2) == 0)
    machine.nodes[static_cast<std::size_t>(between(0, nodes - 1))].has_memory = false;
  machine.nodes.push_back({.id = 250, .is_gpu_memory = true});
  machine.allowed_mems.insert(250);
  return machine;
}

/// The permitted CPUs beside a rank's GPU; all where there are none.
IdSet pool_of(const Machine& machine, const RankPlan& rank) {
  const IdSet near =
      rank.gpus.empty() ? IdSet{} : machine.gpus[rank.gpus[0].gpu.value()].pci.cpus & machine.allowed_cpus;
  return near.empty() ? machine.allowed_cpus : near;
}

TEST(Property, RanksGetPermittedWholeCoresAndHostMemoryBesideTheirGpu) {
  EXPECT_TRUE(rc::check([] {
    const Machine machine = any_machine();
    for (const auto& rank : plan_for(machine, between(1, 24)).ranks) {
      RC_ASSERT(!rank.cpus.empty() && pool_of(machine, rank).contains(rank.cpus));
      for (const auto& core : machine.cores)
        RC_ASSERT(!core.cpus.intersects(rank.cpus) || rank.cpus.contains(core.cpus & machine.allowed_cpus));
      const IdSet local = machine.nodes_of(rank.cpus) & machine.host_nodes();
      RC_ASSERT(!rank.mems.empty() && (local.empty() ? machine.host_nodes() : local).contains(rank.mems));
    }
  }));
}

TEST(Property, CoresAreSharedOnlyWhereThereAreTooFew) {
  EXPECT_TRUE(rc::check([] {
    const Machine machine = any_machine();
    const Plan plan = plan_for(machine, between(1, 24), {between(0, 1) == 0 ? "cpus=exclusive" : "cpus=package"});
    IdSet crowded;
    for (const auto& rank : plan.ranks) {
      const IdSet pool = pool_of(machine, rank);
      const auto ranks = std::count_if(plan.ranks.begin(), plan.ranks.end(),
                                       [&](const RankPlan& r) { return pool.contains(pool_of(machine, r)); });
      const auto cores = std::count_if(machine.cores.begin(), machine.cores.end(),
                                       [&](const Core& c) { return c.cpus.intersects(pool); });
      if (ranks > cores) crowded |= pool;
    }
    IdSet taken;
    for (const auto& rank : plan.ranks) {
      RC_ASSERT(crowded.contains(taken & rank.cpus));
      taken |= rank.cpus;
    }
  }));
}

TEST(Property, NoRankCouldSwapItsNicForALessUsedOneOnItsNode) {
  EXPECT_TRUE(rc::check([] {
    const Machine machine = any_machine();
    RC_PRE(!machine.nics.empty() && !machine.gpus.empty());
    const Plan plan = plan_for(machine, between(1, 24));
    std::vector<int> load(machine.nics.size());
    for (const auto& rank : plan.ranks) ++load.at(rank.nics.at(0));
    for (const auto& rank : plan.ranks) {
      const IdSet& near = machine.gpus[rank.gpus[0].gpu.value()].pci.cpus;
      for (std::size_t other = 0; other < load.size(); ++other) {
        if (machine.nics[other].pci.cpus != near) continue;
        RC_ASSERT(machine.nics[rank.nics[0]].pci.cpus == near && load[rank.nics[0]] - load[other] <= 1);
      }
    }
  }));
}

TEST(Property, ARankThatReadsOnlyItsOwnCoresAgreesWithTheWholePlan) {
  EXPECT_TRUE(rc::check([] {
    const Machine machine = any_machine();
    Strings options{*rc::gen::element<std::string>("cpus=exclusive", "cpus=numa", "cpus=package", "cpus=none")};
    if (machine.gpus.size() > 1 && between(0, 2) == 0) options.emplace_back("gpus-per-rank=2");
    const Request request = make_request(machine, {}, placement_of(options), between(1, 16)).value();
    for (const auto& rank : place(machine, request).ranks) {
      Machine partial = machine;
      const IdSet wanted = cpus_to_read(machine, request, rank.local_rank);
      std::erase_if(partial.cores, [&](const Core& core) { return !core.cpus.intersects(wanted); });
      const RankPlan own = place(partial, request).ranks[static_cast<std::size_t>(rank.local_rank)];
      RC_ASSERT(own.cpus == rank.cpus && own.mems == rank.mems && own.nics == rank.nics && own.gpus == rank.gpus);
    }
  }));
}

TEST(Property, SharesDifferByAtMostOneCoreAndLeaveNoneIdle) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Core> cores;
    for (int group = between(1, 8); group > 0; --group) {
      for (int i = between(1, 9); i > 0; --i) cores.push_back({{static_cast<int>(cores.size())}, -group});
    }
    const int count = static_cast<int>(cores.size());
    const int ranks = between(1, count);
    int total = 0;
    for (const auto& share : deal_evenly(cores, static_cast<std::size_t>(ranks))) {
      RC_ASSERT(share.count() == count / ranks || share.count() == count / ranks + 1);
      total += share.count();
    }
    RC_ASSERT(total == count);
  }));
}

std::string any_text(const Strings& pieces, int most) {
  std::string text;
  for (int i = between(1, most); i > 0; --i)
    text += pieces[static_cast<std::size_t>(between(0, static_cast<int>(pieces.size()) - 1))];
  return text;
}

TEST(Property, TheLiteralPrefilterNeverChangesAMatch) {
  EXPECT_TRUE(rc::check([] {
    for (int attempt = 0; attempt < 10; ++attempt) {
      const std::string source = any_text(
          {"a",     "b", "ab", "\\.", ".", "*",   "+",   "?", "|",    "(a|b)", "(?:ab)", "[ab]", "[]a]",    "{0}",
           "{1,2}", "{", "}",  "^",   "$", "\\b", "\\d", "1", "(?i)", "\\x61", "\\|",    "[|(]", "\xC3\xA9"},
          6);
      const auto pattern = Pattern::compile(source);
      if (!pattern) continue;
      const RE2 plain(source);
      for (int i = 0; i < 8; ++i) {
        const std::string line = any_text({"a", "b", "A", ".", "1", "|", "{", "}", " ", "\xC3\xA9"}, 6);
        re2::StringPiece whole;
        const bool matches = plain.Match(line, 0, line.size(), RE2::UNANCHORED, &whole, 1);
        const auto found = pattern->may_match(line) ? pattern->find(line, 0) : std::nullopt;
        RC_LOG() << source << " on " << line << "\n";
        RC_ASSERT(found.has_value() == matches);
        if (found) RC_ASSERT(found->begin == static_cast<std::size_t>(whole.data() - line.data()));
      }
    }
  }));
}

TEST(Property, AVerdictDoesNotDependOnHowTheLogIsCut) {
  EXPECT_TRUE(rc::check([] {
    const Criteria criteria{
        {}, {Pattern::compile("^$").value()}, {{"v", Pattern::compile(R"(^v=(\d+))").value(), "", 0, Reduce::sum}}};
    const std::string log = any_text({"v=", "1", "23", "\n", "\r\n", "\r", "0: ", "\x1b[1m", "\xFF"}, 30);
    Judge whole(criteria);
    whole.feed(log);
    Judge pieces(criteria);
    for (std::size_t at = 0; at < log.size();) {
      const auto size = static_cast<std::size_t>(between(1, 4));
      pieces.feed(std::string_view(log).substr(at, size));
      at += size;
    }
    RC_ASSERT(to_json(whole.finish("", 0)).line() == to_json(pieces.finish("", 0)).line());
  }));
}

}  // namespace
}  // namespace shunter
