// Sharing tokens. Exactly those of the grammar parse, each says what it was given, and no refusal repeats the secret.
#include <strings.h>

#include <cstring>

#include "base/settings.h"
#include "checks.h"
#include "share/token.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

void try_a_token() {
  static const Grammar grammar(format("{0}keel1-[0-9a-f]{{32}}{0}", kBlanks));
  const share::Token original{static_cast<uint64_t>(awkward_number()), below(UINT64_MAX)};
  const std::string text = spoil_text(original.text(), "keel1-|KEEL|keel2-|F|a|g|0x|-| |\n");
  share::Token token{};
  const bool parsed = parses([&] { token = share::Token::parse(text); });
  require(parsed == grammar.matches(text), "the parser and the grammar disagree", text);
  if (parsed) {
    require(strcasecmp(token.text().c_str(), std::string(trimmed(text)).c_str()) == 0, "it reads as another", text);
    reach(text == original.text() ? "as exported" : "changed and valid");
  } else {
    require(!strstr(keel_last_error(), format("{:016x}", original.secret).c_str()), "the secret is shown", text);
  }
}

constexpr const char *kTokenDepths[] = {"as exported", "changed and valid", "one word",
                                        "start with",  "characters",        "hexadecimal"};

}  // namespace

const Target kTokens{"tokens", 5000, try_a_token, kTokenDepths};

}  // namespace keel::fuzz
