"""Tokens and passwords, which must stay out of whatever a user may pass on."""

import re

_SECRETS = re.compile(
    r"""
      (?<=://)[^/\s]{1,300}(?=@)
    | \b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|pypi-|xox[abp]-|(?-i:AKIA))[\w-]{16,600}
    | (?P<option>--[\w-]{0,30}(?:token|password|secret|api[_-]key)(?:['"],\ ?['"]|\ ['"]?(?!-)))
      [^\s'"]{1,600}
    | (?P<name>(?:token|secret|password|passwd|credentials?|(?:api|access|private)[_-]?key
        |signature|authorization)
        # After a colon, a short word is more often prose: "unexpected token: def".
        (?:=['"]?|['"]?\s?[=:]\s?['"]?(?=(?:bearer\ )?[^\s'"&,;]{8}))(?:bearer\ )?)
      [^\s'"&;]{1,600}
    """,
    re.VERBOSE | re.IGNORECASE,
)


def without_secrets(text: str, stand_in: str) -> str:
    return _SECRETS.sub(lambda found: (found["name"] or found["option"] or "") + stand_in, text)
