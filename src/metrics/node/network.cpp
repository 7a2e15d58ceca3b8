#include <array>

#include "metrics/node/sections.h"

namespace rigwatch::metrics::node {
namespace {

constexpr std::string_view kDevice = "device";

class TrafficSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const Interface& interface : snapshot.interfaces) {
      const LabelSet device = Intern({{kDevice, interface.name}});
      for (const auto& [member, family] : fields_)
        family.Add(device, interface.counters.*member, interface.counting_since_unix_ns);
    }
  }

 private:
  using Counters = InterfaceCounters;
  using Field = std::pair<Count Counters::*, Family&>;

  Field Of(Count Counters::* member, std::string_view name, std::string_view help) {
    return {member, Counter(name, help, {kDevice})};
  }

  std::array<Field, 17> fields_ = {
      Of(&Counters::received_bytes, "node_network_receive_bytes_total", "Bytes received."),
      Of(&Counters::received_packets, "node_network_receive_packets_total", "Packets received."),
      Of(&Counters::receive_errors, "node_network_receive_errs_total", "Receive errors."),
      Of(&Counters::receive_drops, "node_network_receive_drop_total", "Received packets dropped."),
      Of(&Counters::receive_fifo_errors, "node_network_receive_fifo_total", "Receive FIFO errors."),
      Of(&Counters::receive_frame_errors, "node_network_receive_frame_total", "Receive framing errors."),
      Of(&Counters::received_compressed, "node_network_receive_compressed_total",
         "Compressed packets received."),
      Of(&Counters::received_multicast, "node_network_receive_multicast_total",
         "Multicast packets received."),
      Of(&Counters::received_without_handler, "node_network_receive_nohandler_total",
         "Packets received while inactive."),
      Of(&Counters::transmitted_bytes, "node_network_transmit_bytes_total", "Bytes sent."),
      Of(&Counters::transmitted_packets, "node_network_transmit_packets_total", "Packets sent."),
      Of(&Counters::transmit_errors, "node_network_transmit_errs_total", "Send errors."),
      Of(&Counters::transmit_drops, "node_network_transmit_drop_total", "Packets dropped before sending."),
      Of(&Counters::transmit_fifo_errors, "node_network_transmit_fifo_total", "Send FIFO errors."),
      Of(&Counters::transmit_collisions, "node_network_transmit_colls_total", "Collisions."),
      Of(&Counters::transmit_carrier_errors, "node_network_transmit_carrier_total", "Carrier errors."),
      Of(&Counters::transmitted_compressed, "node_network_transmit_compressed_total",
         "Compressed packets sent."),
  };
};

class LinkSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    constexpr std::uint64_t kBytesPerMegabit = 125'000;
    if (!snapshot.links) return;
    for (const Link& link : snapshot.links->links) {
      const LabelSet device = Intern({{kDevice, link.name}});
      info_.Add({device, Intern({{"address", link.address.value_or("")},
                                 {"broadcast", link.broadcast.value_or("")},
                                 {"duplex", link.duplex.value_or("")},
                                 {"ifalias", link.alias.value_or("")},
                                 {"operstate", link.operational_state.value_or("")}})},
                1);
      if (link.operational_state) up_.Add(device, *link.operational_state == "up" ? 1 : 0);
      speed_.Add(device, Times(link.speed_megabits_per_second, kBytesPerMegabit));
      for (const auto& [member, family] : fields_) family.Add(device, link.*member);
    }
  }

 private:
  Family& info_ = Gauge("node_network_info", "1, with the interface's addresses and state.",
                        {kDevice, "address", "broadcast", "duplex", "ifalias", "operstate"});
  Family& up_ = Gauge("node_network_up", "1 if the interface's state is up, else 0.", {kDevice});
  Family& speed_ = Gauge("node_network_speed_bytes", "Speed of the link, in bytes a second.", {kDevice});
  std::array<std::pair<Level Link::*, Family&>, 16> fields_ = {{
      {&Link::address_assign_type,
       Gauge("node_network_address_assign_type", "How the address was assigned.", {kDevice})},
      {&Link::carrier, Gauge("node_network_carrier", "1 if there is a carrier, else 0.", {kDevice})},
      {&Link::carrier_changes,
       Counter("node_network_carrier_changes_total", "Times that the carrier came or went.", {kDevice})},
      {&Link::carrier_ups,
       Counter("node_network_carrier_up_changes_total", "Times that the carrier came.", {kDevice})},
      {&Link::carrier_downs,
       Counter("node_network_carrier_down_changes_total", "Times that the carrier went.", {kDevice})},
      {&Link::device_id, Gauge("node_network_device_id", "The interface's dev_id.", {kDevice})},
      {&Link::dormant, Gauge("node_network_dormant", "1 if the interface is dormant, else 0.", {kDevice})},
      {&Link::flags, Gauge("node_network_flags", "The interface's IFF_ bits.", {kDevice})},
      {&Link::index, Gauge("node_network_iface_id", "The interface's index.", {kDevice})},
      {&Link::parent_index,
       Gauge("node_network_iface_link", "Index of the interface that it is linked to.", {kDevice})},
      {&Link::link_mode, Gauge("node_network_iface_link_mode", "The interface's link mode.", {kDevice})},
      {&Link::mtu_bytes, Gauge("node_network_mtu_bytes", "The interface's MTU.", {kDevice})},
      {&Link::name_assign_type,
       Gauge("node_network_name_assign_type", "How the name was assigned.", {kDevice})},
      {&Link::group, Gauge("node_network_net_dev_group", "The interface's group.", {kDevice})},
      {&Link::transmit_queue_packets,
       Gauge("node_network_transmit_queue_length", "Packets that the send queue holds.", {kDevice})},
      {&Link::hardware_type, Gauge("node_network_protocol_type", "The interface's ARPHRD_ type.", {kDevice})},
  }};
};

class NetstatSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const NamedValue& field : snapshot.protocols) AddNamed(fields_, field.name, {}, field.value);
  }

 private:
  Family& fields_ = Untyped("node_netstat_<protocol_field>", "A protocol statistic in /proc/net.");
};

class SockstatSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    const Sockets& sockets = snapshot.sockets;
    for (const NamedValue& field : sockets.fields) {
      AddNamed(fields_, field.name, {}, field.value);
      if (field.name.ends_with("_mem") && sockets.page_bytes)
        AddNamed(bytes_, field.name, {}, Times(Level(field.value), *sockets.page_bytes));
    }
  }

 private:
  Family& fields_ = Gauge("node_sockstat_<protocol_field>", "A socket statistic in /proc/net.");
  Family& bytes_ = Gauge("node_sockstat_<protocol_mem>_bytes", "Memory in a protocol's socket buffers.");
};

}  // namespace

void AddNetworkSections(Vocabulary& vocabulary) {
  vocabulary.AddSection<TrafficSection>(SourceId::kNetwork);
  vocabulary.AddSection<LinkSection>(SourceId::kNetclass);
  vocabulary.AddSection<NetstatSection>(SourceId::kNetstat);
  vocabulary.AddSection<SockstatSection>(SourceId::kSockstat);
}

}  // namespace rigwatch::metrics::node
