#include "solve/order/Order.h"
#include "llvm/ADT/StringExtras.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace sysweir;
using Point = FlowGraph::Point;

/// Each clone is alternatives joined by '|'. In one, a small letter is a
/// system call, a digit calls that clone, and '!' is a longjmp.
static FlowGraph grammar(ArrayRef<StringRef> Clones) {
  FlowGraph G;
  G.States.resize(26);
  for (auto [Id, Text] : enumerate(Clones)) {
    auto Add = [&, Clone = FlowGraph::CloneId(Id)](Point::Kind What,
                                                   uint32_t Choice) {
      G.Points.push_back({What, false, Clone, 0, {}, {Choice}});
      return FlowGraph::PointId(G.Points.size() - 1);
    };
    FlowGraph::PointId Entry = Add(Point::Plain, 0),
                       Exit = Add(Point::Return, 0);
    G.Clones.push_back({nullptr, Entry});
    for (StringRef Alternative : split(Text, '|')) {
      FlowGraph::PointId Last = Entry;
      for (char Event : Alternative) {
        FlowGraph::PointId Next = isDigit(Event) ? Add(Point::Call, Event - '0')
                                  : Event == '!'
                                      ? Add(Point::LongJump, 0)
                                      : Add(Point::Syscall, Event - 'a');
        G.Points[std::exchange(Last, Next)].Successors.push_back(Next);
      }
      G.Points[Last].Successors.push_back(Exit);
    }
  }
  return G;
}

/// Like "^a ab": the start, then each transition.
static std::string transitions(const FlowGraph &G) {
  Policy P;
  P.States = G.States;
  Order(G).fillRows(P);
  std::vector<std::string> Pairs;
  auto Add = [&](char From, const Policy::Row &Row) {
    for (unsigned To : Row.set_bits())
      Pairs.push_back({From, char('a' + To)});
  };
  Add('^', P.Start);
  Add('*', P.Handler);
  for (auto [From, S] : enumerate(P.States))
    Add(char('a' + From), S.Next);
  return join(Pairs, " ");
}

TEST(Order, ASilentCalleeReturnsToItsOwnCaller) {
  EXPECT_EQ(transitions(grammar({"a1b1c", ""})), "^a ab bc");
}

TEST(Order, AnOptionalCallMayBeSkipped) {
  EXPECT_EQ(transitions(grammar({"a1b", "x|"})), "^a ab ax xb");
}

TEST(Order, WhatFollowsReachesThroughTailPositions) {
  EXPECT_EQ(transitions(grammar({"1z", "2", "3", "a"})), "^a az");
}

TEST(Order, MutualRecursion) {
  EXPECT_EQ(transitions(grammar({"1z", "a2b|", "c1d"})),
            "^a ^z ac bd bz ca cd db");
}

TEST(Order, NothingFollowsACallThatNeverReturns) {
  EXPECT_EQ(transitions(grammar({"a1|b", "x1"})), "^a ^b ax xx");
}

TEST(Order, ALongjmpOutOfAHandlerGoesToEverySetjmp) {
  FlowGraph G = grammar({"1a1b", "", "h!|!"});
  G.Setjmps = {1};
  G.Handler = 2;
  EXPECT_EQ(transitions(G), "^a *a *b *h ab ha hb");
}
