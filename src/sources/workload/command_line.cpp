#include "sources/workload/command_line.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "base/utf8.h"

namespace rigwatch::sources {
namespace {

constexpr std::string_view kMask = "***";
constexpr std::size_t kEnd = std::string_view::npos;

bool IsNameCharacter(char c) { return IsAlphanumeric(c) || c == '_' || c == '-' || c == '.'; }
bool IsQuote(char c) { return c == '"' || c == '\''; }

bool IsSecretName(std::string_view name) {
  // These also begin harmless names, such as --token-budget and --num-key-value-heads.
  constexpr auto kEndings = std::to_array<std::string_view>(
      {"key", "keys", "token", "pwd", "auth", "sig", "signature", "cookie", "creds", "jwt", "dsn"});
  constexpr auto kAnywhere =
      std::to_array<std::string_view>({"password", "passwd", "passphrase", "secret", "credential",
                                       "authorization", "apikey", "api-key", "api_key"});
  std::string lower = ToLower(name);
  while (!lower.empty() && !IsLetter(lower.back())) lower.pop_back();
  const std::string_view last_word = std::string_view(lower).substr(lower.find_last_of("-_.") + 1);
  return last_word == "pass" || last_word == "pw" || last_word == "pat" || last_word == "requirepass" ||
         std::ranges::any_of(kEndings, [&](auto ending) { return lower.ends_with(ending); }) ||
         std::ranges::any_of(kAnywhere, [&](auto word) { return lower.find(word) != kEnd; });
}

// Tokens that give themselves away.
bool IsKnownToken(std::string_view word) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"sk-", "sk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA",
       "ASIA", "AIza", "ya29.", "eyJ", "nvapi-", "wandb_v1_", "gsk_"});
  constexpr std::size_t kShortestTokenBytes = 20;
  if (word.size() < kShortestTokenBytes) return false;
  if (word.starts_with("hf_")) return std::ranges::all_of(word.substr(3), IsAlphanumeric);
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return word.starts_with(prefix); });
}

bool IsUserFlag(std::string_view word) { return word == "-u" || word == "--user" || word == "--proxy-user"; }

// Copies one argument, which may itself be a title, a script, JSON or a URL.
class ArgumentMasker {
 public:
  ArgumentMasker(std::string_view argument, std::string& out) : rest_(argument), out_(out) {
    for (bool is_first = true; !rest_.empty(); is_first = false) {
      Copy(Span([](char c) { return !IsNameCharacter(c); }));
      const bool starts_argument = is_first && rest_.size() == argument.size();
      const std::string_view word = rest_.substr(0, Span(IsNameCharacter));
      if (IsKnownToken(word)) {
        Mask(word.size());
      } else {
        Copy(word.size());
        AfterWord(word, starts_argument);
      }
    }
  }

 private:
  template <typename Predicate>
  std::size_t Span(Predicate belongs) const {
    return std::ranges::find_if_not(rest_, belongs) - rest_.begin();
  }
  void Copy(std::size_t size) {
    out_ += rest_.substr(0, size);
    rest_.remove_prefix(std::min(size, rest_.size()));
  }
  void Mask(std::size_t size) {
    if (size == 0 || rest_.empty()) return;
    out_ += kMask;
    rest_.remove_prefix(std::min(size, rest_.size()));
  }

  void AfterWord(std::string_view word, bool starts_argument) {
    const std::size_t quotes = Span([](char c) { return IsQuote(c) || c == '\\'; });
    const char next = quotes < rest_.size() ? rest_[quotes] : '\0';
    if (rest_.starts_with("://")) {
      MaskUserInfo();
    } else if ((next == '=' || next == ':') && IsSecretName(word)) {
      Copy(quotes + 1);
      // An argument that is all one setting or header may have any character in its value.
      MaskValue(starts_argument);
    } else if (quotes == 0 && IsSpace(next) &&
               ((word.starts_with('-') && IsSecretName(word)) || EqualsIgnoringCase(word, "bearer"))) {
      Copy(Span(IsSpace));
      if (!rest_.starts_with("--")) MaskValue(false);
    } else if (IsUserFlag(word) && quotes == 0 && (IsSpace(next) || next == '=')) {
      Copy(1);
      if (const std::size_t colon = rest_.substr(0, rest_.find(' ')).find(':'); colon != kEnd) {
        Copy(colon + 1);
        MaskValue(false);
      }
    }
  }

  // A password may hold "/" and "@" unescaped, so this goes to the last "@".
  void MaskUserInfo() {
    Copy(3);
    const std::string_view url =
        rest_.substr(0, std::min(Span([](char c) { return !IsSpace(c); }), rest_.find("://")));
    const std::size_t at = url.rfind('@');
    if (at == kEnd) return;
    const bool is_in_path = url.find('/') < std::min(at, url.find(':'));
    if (!is_in_path) Mask(at);
  }

  void MaskValue(bool goes_to_the_end) {
    Copy(Span([](char c) { return IsSpace(c) || c == '\\'; }));
    if (goes_to_the_end) {
      Mask(kEnd);
    } else if (!rest_.empty() && IsQuote(rest_.front())) {
      const char quote = rest_.front();
      Copy(1);
      std::size_t end = 0;
      while (end < rest_.size() && rest_[end] != quote) end += rest_[end] == '\\' ? 2 : 1;
      Mask(end);
    } else {
      for (const std::string_view scheme : {"bearer ", "basic ", "token "}) {
        if (EqualsIgnoringCase(rest_.substr(0, scheme.size()), scheme)) Copy(scheme.size());
      }
      Mask(Span([](char c) { return !IsSpace(c) && c != '&'; }));
    }
  }

  std::string_view rest_;
  std::string& out_;
};

std::string_view WithoutPadding(std::string_view arguments) {
  return arguments.substr(0, arguments.find_last_not_of(std::string_view("\0 ", 2)) + 1);
}

}  // namespace

std::string JoinArguments(std::string_view arguments) {
  std::string joined(WithoutPadding(arguments));
  std::ranges::replace(joined, '\0', ' ');
  return joined;
}

std::string JoinAndMaskArguments(std::string_view arguments) {
  arguments = WithoutPadding(arguments);
  std::string joined;
  for (std::string_view previous; !arguments.empty();) {
    const std::string_view argument = TakeUntil(arguments, '\0');
    const bool is_a_value = previous.starts_with('-') && std::ranges::all_of(previous, IsNameCharacter) &&
                            !argument.starts_with("--") && !argument.empty();
    const std::size_t colon = argument.find(':');
    if (is_a_value && IsSecretName(previous)) {
      joined += kMask;
    } else if (is_a_value && IsUserFlag(previous) && colon != kEnd && argument.find("://") == kEnd) {
      joined.append(argument.substr(0, colon + 1)).append(kMask);
    } else {
      const ArgumentMasker masker(argument, joined);
    }
    if (!arguments.empty()) joined += ' ';
    previous = argument;
  }
  return joined;
}

std::string_view CutToLength(std::string_view bytes, std::size_t limit_bytes) {
  std::size_t end = 0;
  for (std::size_t repaired_bytes = 0; end < bytes.size();) {
    const std::string_view character =
        bytes.substr(end, std::max<std::size_t>(FirstCodePoint(bytes.substr(end)).size_bytes, 1));
    repaired_bytes += NeedsUtf8Repair(character) ? ToValidUtf8(character).size() : character.size();
    if (repaired_bytes > limit_bytes) break;
    end += character.size();
  }
  return bytes.substr(0, end);
}

}  // namespace rigwatch::sources
