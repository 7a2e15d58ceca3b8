#include "net/client.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cerrno>

#include "base/format.h"
#include "net/scripted_server.h"

namespace rigwatch::net {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Script = ScriptedServer::Script;

constexpr std::string_view kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

class ClientTest : public testing::Test {
 protected:
  void Serve(std::vector<Script> scripts) {
    client_.reset();
    server_.emplace(std::move(scripts));
    options_.url = {.address = server_->address(), .target = "/v1"};
  }
  // The server plays the proxy, so the name behind it is never looked up.
  void ServeAsProxy(std::vector<Script> scripts) {
    Serve(std::move(scripts));
    options_.proxy = Url{.address = server_->address(), .user_info = "me:secret"};
    options_.url.address = {"collector.test", 80};
  }
  void UseTls() {
    TlsFile at_fault{};
    options_.url.is_tls = true;
    options_.tls = *MakeTlsContext({}, at_fault);
  }

  // "<status> <grpc-status> <body>", or the error's message.
  std::string Post(std::string_view body = "hi", Duration timeout = 60s, bool is_gzipped = false) {
    if (!client_) client_ = make_(loop_, pool_, options_);
    std::string outcome;
    client_->Post(body, is_gzipped, timeout, [&](Result<Reply> reply) {
      code_ = reply ? 0 : reply.error().system_code;
      outcome = reply ? Format("{} {} {}", reply->status, reply->headers.Get("grpc-status"), reply->body)
                      : reply.error().message;
      loop_.Stop();
    });
    EXPECT_EQ(outcome, "");
    loop_.Run();
    return outcome;
  }

  EventLoop loop_;
  BlockingPool pool_{loop_};
  std::optional<ScriptedServer> server_;
  ClientOptions options_{.headers = {{"User-Agent", "test"}}, .limit_reply_bytes = 100};
  decltype(&MakeHttpClient) make_ = MakeHttpClient;
  std::unique_ptr<Client> client_;
  int code_ = 0;
};

Script Answers(std::string_view reply, std::string for_ever = "") {
  return [reply = std::string(reply), for_ever = std::move(for_ever)](const Peer& peer) {
    peer.ReadRequest();
    peer.Send(reply);
    if (!for_ever.empty()) peer.SendForEver(for_ever);
  };
}

TEST_F(ClientTest, SendsRequestsOfAnySizeOverOneConnection) {
  const std::string large(8 << 20, 'x');
  Serve({[&](const Peer& peer) {
    EXPECT_THAT(
        peer.ReadRequest(),
        AllOf(StartsWith("POST /?q HTTP/1.1\r\nHost: localhost:"),
              EndsWith("\r\nUser-Agent: test\r\nAuthorization: Basic bWU6\r\nContent-Encoding: gzip\r\n"
                       "Content-Length: 2\r\n\r\nhi")));
    peer.Send(kOk);
    EXPECT_TRUE(peer.ReadRequest().ends_with("bWU6\r\nContent-Length: 8388608\r\n\r\n" + large));
    for (const char byte : kOk) peer.Send({&byte, 1});
  }});
  options_.url = {.address = {"localhost", server_->address().port}, .target = "?q", .user_info = "me"};
  EXPECT_EQ(Post("hi", 60s, true), "200  ok");
  EXPECT_EQ(Post(large), "200  ok");
}

TEST_F(ClientTest, ReadsEachKindOfReplyAndReplacesClosedConnections) {
  Serve(
      {Answers("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\ngrpc-status: 1\r\n\r\n"s.append(kOk)),
       Answers("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\nA: b\r\n\r\n"),
       Answers("HTTP/1.0 503 Busy\r\n\r\nlater"),
       [](const Peer& peer) {
         Answers("HTTP/1.1 204 None\r\n\r\n")(peer);
         Answers("HTTP/1.1 408 Idle\r\nContent-Length: 0\r\n\r\n")(peer);
       },
       Answers(kOk)});
  for (const auto* const expected : {"200  ok", "200  abc", "503  later", "204  ", "200  ok"})
    EXPECT_EQ(Post(), expected);
}

TEST_F(ClientTest, HearsAnEarlyAnswer) {
  Serve({[](const Peer& peer) {
           peer.ReadHead();
           peer.Send("HTTP/1.1 413 Large\r\nContent-Length: 0\r\n\r\n");
         },
         Answers(kOk)});
  EXPECT_EQ(Post(std::string(32 << 20, 'x')), "413  ");
  EXPECT_EQ(Post(), "200  ok");
}

TEST_F(ClientTest, GivesUpOnNonsense) {
  const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::vector<std::pair<Script, int>> cases = {
      {Answers(""), ESHUTDOWN},
      {Answers(kOk.substr(0, kOk.size() - 1)), ESHUTDOWN},
      {Answers("SSH-2.0\r\n\r\n"), EPROTO},
      {Answers("HTTP/1.1 200 OK\r\n", "A: b\r\n"), EPROTO},
      {Answers("", "HTTP/1.1 100 Continue\r\n\r\n"), EPROTO},
      {Answers(chunked + "1;", "extension"), EPROTO},
      {Answers(chunked + "0\r\n", "A: b\r\n"), EPROTO},
      {Answers(chunked, "1\r\na\r\n"), EMSGSIZE},
      {Answers("HTTP/1.1 200 OK\r\nContent-Length: 101\r\n\r\n"), EMSGSIZE},
      {Answers("HTTP/1.1 200 OK\r\n\r\n", "body"), EMSGSIZE},
  };
  for (const auto& [script, code] : cases) {
    Serve({script});
    const std::string message = Post();
    EXPECT_THAT(message, StartsWith(ToString(server_->address())));
    EXPECT_EQ(code_, code) << message;
  }
}

TEST_F(ClientTest, ReportsSilenceAndRefusal) {
  Serve({});
  EXPECT_THAT(Post("hi", 20ms), HasSubstr("timed out after 0.02 s"));
  server_->StopListening();
  EXPECT_THAT(Post(), EndsWith("cannot connect: Connection refused"));
}

TEST_F(ClientTest, MayBeUsedOrDestroyedFromDoneAndIsSilentOnceDestroyed) {
  Serve({Answers(kOk), Answers(kOk)});
  client_ = make_(loop_, pool_, options_);
  client_->Post("a", false, 60s, [&](const Result<Reply>&) {
    client_->Post("b", false, 60s, [&](const Result<Reply>& reply) {
      client_.reset();
      EXPECT_TRUE(reply);
      loop_.Stop();
    });
  });
  loop_.Run();

  options_.url.address.host = "localhost";
  make_(loop_, pool_, options_)->Post("c", false, 0s, [](const Result<Reply>&) { ADD_FAILURE(); });
  pool_.Run([] {}, [&] { loop_.Stop(); });
  loop_.Run();
}

TEST_F(ClientTest, SendsPlainHttpToTheProxyInAbsoluteForm) {
  ServeAsProxy({[](const Peer& peer) {
    EXPECT_THAT(peer.ReadRequest(),
                StartsWith("POST http://collector.test/v1 HTTP/1.1\r\nHost: collector.test\r\n"
                           "Proxy-Authorization: Basic bWU6c2VjcmV0\r\n"));
    peer.Send(kOk);
  }});
  EXPECT_EQ(Post(), "200  ok");
}

TEST_F(ClientTest, ExplainsARefusedTunnelAndAServerWithoutTls) {
  ServeAsProxy({Answers("HTTP/1.1 407 Who\r\nContent-Length: 9\r\n\r\n"), [](const Peer& peer) {
                  Answers("HTTP/1.1 200 OK\r\n\r\n")(peer);
                  peer.Read(1);
                  peer.Send("HTTP/1.1 400 Bad Request\r\n\r\n");
                  peer.AwaitEnd();
                }});
  UseTls();
  EXPECT_THAT(Post(), AllOf(StartsWith("collector.test:80 through the proxy 127.0.0.1:"),
                            HasSubstr("status 407"), Not(HasSubstr("secret"))));
  EXPECT_THAT(Post(), EndsWith("the server does not speak TLS"));
}

TEST(TlsContext, SaysWhichFileIsAtFault) {
  const auto fails = [](const TlsFiles& files, TlsFile expected) {
    TlsFile at_fault{};
    const auto context = MakeTlsContext(files, at_fault);
    EXPECT_EQ(at_fault, expected);
    return context ? "" : context.error().message;
  };
  EXPECT_EQ(fails({"/dev/null"}, TlsFile::kCertificateAuthority), "/dev/null: holds no PEM certificate");
  EXPECT_THAT(fails({"", "/dev/null/a", "b"}, TlsFile::kClientCertificate), StartsWith("/dev/null/a: "));
  EXPECT_THAT(fails({"", "", "b"}, TlsFile::kClientCertificate), HasSubstr("needs a client certificate"));
  EXPECT_THAT(fails({"-----BEGIN secret"}, TlsFile::kCertificateAuthority), EndsWith("not its contents"));
}

class GrpcTest : public ClientTest {
 protected:
  GrpcTest() { make_ = MakeGrpcClient; }
};

template <typename Act>
Script OnCall(Act act) {
  return [act = std::move(act)](const Peer& peer) {
    peer.StartHttp2();
    act(peer, peer.ReadCall().stream);
    peer.AwaitEnd();
  };
}

Script AnswersCall(const std::string& framed = "\0\0\0\0\2ok"s) {
  return OnCall([=](const Peer& peer, std::uint32_t stream) { peer.AnswerCall(stream, framed); });
}

Script SendsFrame(const Peer::Frame& frame) {
  return OnCall([=](const Peer& peer, std::uint32_t /*stream*/) { peer.Send(Peer::Encode(frame)); });
}

TEST_F(GrpcTest, FramesMessagesOverOneTunnelAndAnswersPingWhileIdle) {
  const std::string large(3 << 20, 'x');
  std::atomic<bool> is_idle = false;
  ServeAsProxy({[&](const Peer& peer) {
    EXPECT_EQ(peer.ReadHead(),
              "CONNECT collector.test:80 HTTP/1.1\r\nHost: collector.test:80\r\n"
              "Proxy-Authorization: Basic bWU6c2VjcmV0\r\n\r\n");
    peer.Send("HTTP/1.1 200 OK\r\n\r\n" + Peer::Encode({Peer::kSettings}));
    peer.Read(24);
    EXPECT_EQ(peer.ReadCall().payload, "\1\0\0\0\2hi"s);
    peer.AnswerCall(1, "\0\0\0\0\2ok"s);
    EXPECT_TRUE(peer.ReadCall().payload == "\0\0\x30\0\0"s + large);
    peer.AnswerCall(3, "\1\0\0\0\2gz"s);
    is_idle.wait(false);
    peer.Send(Peer::Encode({Peer::kPing, 0, 0, "12345678"}));
    EXPECT_EQ(peer.AwaitFrame(Peer::kPing).flags, Peer::kAck);
    loop_.Post([&] { loop_.Stop(); });
  }});
  EXPECT_EQ(Post("hi", 60s, true), "200 0 ok");
  EXPECT_EQ(Post(large), "200 0 gz");
  is_idle = true;
  is_idle.notify_one();
  loop_.Run();
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of std::function in initializer lists
TEST_F(GrpcTest, RepeatsOnceACallThatTheServerNeverTookUp) {
  const Script refuses = SendsFrame({Peer::kReset, 0, 1, Peer::BigEndian(7)});
  for (const Script& first : {refuses, SendsFrame({Peer::kGoAway, 0, 0, std::string(8, '\0')})}) {
    Serve({first, AnswersCall()});
    EXPECT_EQ(Post(), "200 0 ok");
  }
  Serve({refuses, refuses});
  EXPECT_THAT(Post(), EndsWith("refused the stream"));

  Serve({[](const Peer& peer) {
           peer.StartHttp2();
           peer.AnswerCall(peer.ReadCall().stream, "");
           peer.ReadCall();
         },
         AnswersCall()});
  EXPECT_EQ(Post(), "200 0 ");
  EXPECT_EQ(Post(), "200 0 ok");
}

TEST_F(GrpcTest, HearsAnEarlyAnswer) {
  Serve({[](const Peer& peer) {
           peer.StartHttp2();
           peer.AwaitFrame(Peer::kHeaders);
           peer.Send(Peer::Encode({Peer::kHeaders, Peer::kEndHeaders | Peer::kEndStream, 1,
                                   Peer::Field(":status", "200") + Peer::Field("grpc-status", "8")}));
           peer.AwaitEnd();
         },
         AnswersCall()});
  EXPECT_EQ(Post(std::string(1 << 20, 'x')), "200 8 ");
  EXPECT_EQ(Post(), "200 0 ok");
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

TEST_F(GrpcTest, GivesUpOnNonsense) {
  const auto floods = [](const Peer::Frame& frame) {
    std::string frames;
    for (int i = 0; i < 500; ++i) frames += Peer::Encode(frame);
    return OnCall([=](const Peer& peer, std::uint32_t /*stream*/) { peer.SendForEver(frames); });
  };
  const std::vector<std::pair<Script, std::string>> cases = {
      {[](const Peer& peer) { peer.SendForEver("HTTP/1.1 400 Bad Request\r\n\r\n"); },
       "does not speak HTTP/2"},
      {SendsFrame({Peer::kData, 0, 1, std::string(1 << 20, 'x')}), "not well-formed HTTP/2"},
      {SendsFrame({Peer::kReset, 0, 1, Peer::BigEndian(2)}), "reset (INTERNAL_ERROR)"},
      {SendsFrame({Peer::kHeaders, Peer::kEndHeaders | Peer::kEndStream, 1, Peer::Field(":status", "200")}),
       "no grpc-status"},
      {floods({Peer::kHeaders, Peer::kEndHeaders, 1, Peer::Field(":status", "100")}), "headers do not end"},
      {floods({Peer::kPing, 0, 0, "12345678"}), "faster than it reads"},
      {AnswersCall("\0\0\0\0\3ok"s), "not one whole gRPC message"},
      {AnswersCall("\0\0\0\0\x65"s + std::string(101, 'x')), "larger than the limit of 100 bytes"},
  };
  for (const auto& [script, message] : cases) {
    Serve({script});
    EXPECT_THAT(Post(), HasSubstr(message));
    EXPECT_EQ(code_ == EMSGSIZE, message.starts_with("larger"));
  }
}

}  // namespace
}  // namespace rigwatch::net
