#pragma once

#include <functional>
#include <string_view>

#include "sources/host/kernel_text.h"
#include "sources/source.h"

namespace rigwatch::sources {

// The kernel's open-ended tables of named numbers. Each parser hands over one field at a time.
using FieldVisitor = std::function<void(std::string_view name, std::int64_t value)>;

// "pgfault 12"
void ParseVmstat(KernelText& text, const FieldVisitor& visit);
// "Tcp: InSegs OutSegs" and then "Tcp: 1 2" give Tcp_InSegs and Tcp_OutSegs.
void ParseSnmp(KernelText& text, const FieldVisitor& visit);
// "Udp6InErrors 1" gives Udp6_InErrors.
void ParseSnmp6(KernelText& text, const FieldVisitor& visit);
// "TCP: inuse 4 orphan 0" gives TCP_inuse and TCP_orphan.
void ParseSockstat(KernelText& text, const FieldVisitor& visit);

std::unique_ptr<Source> MakeVmstatSource(Machine& machine);
std::unique_ptr<Source> MakeNetstatSource(Machine& machine);
std::unique_ptr<Source> MakeSockstatSource(Machine& machine);

}  // namespace rigwatch::sources
