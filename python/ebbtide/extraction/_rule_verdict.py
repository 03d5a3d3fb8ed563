"""A verdict from the shape of an English sentence, with no model."""

import re

from ebbtide.extraction.candidates import SENTENCE_RULE, Candidate
from ebbtide.extraction.verdict import MODEL_REASONS, ReasonCode, VerdictResult, screened

# The rules read no more than this, and a longer sentence is not one fact.
_LONGEST = 600


def _words(*choices: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'])(?:{'|'.join(choices)})(?![\w'-])", re.IGNORECASE)


# A bullet, a linking word, or a few words before a comma, such as a name or a time.
_LEAD_IN = re.compile(
    r"(?:[-*•]\s+|\d+[.)]\s+|(?:actually|also|and|but|btw|correction|fyi|now|oh|ok|so|yeah|update|"
    r"yesterday|today|tomorrow|remember that|note that)\b[,:]?\s+"
    r"|(?!(?:I|we|my|our|the|if|thanks?|maybe|perhaps|apparently)\b)"
    r"(?:[\w']+ ){0,2}[\w']+[,:]\s+)*",
    re.IGNORECASE,
)
_NO_STATEMENT = _words(
    "what|who|whose|where|when|why|how|which|is|are|was|were|does|did|do|can|could|would|will",
    "please|let'?s?|tell|show|give|write|make|add|fix|find|help|explain|create|check|try|look|take",
    "keep|go|run|send|list|remove|update|change|thanks?|hi|hello|hey|bye|sorry|good|great|nice",
    "wow|sounds|glad|congrats|congratulations|here|here's|sure|cool|awesome",
    r"appreciate|love|hope|guess|see|just|\[\w+",
)
_CHATTER = _words(
    r"right now|at the moment|right back|just now|for now|weather|wondering|please",
    r"(?:need|want|'d like) you to",
    r"I (?:see|agree|know|understand|mean|bet|get it|appreciate|hope (?:you|this|that|it))",
    r"I (?:don't|do not) (?:know|understand|see|get)|can't wait|I'd (?:like|love)",
    r"I(?:'m| am| feel)(?: \w+){0,2} (?:sorry|glad|tired|hungry|bored|sure|happy|excited|here)",
    r"you(?:'re| are) (?:welcome|right|so)|(?:is|are) \w+ing now|^(?:I )?\w+ly agree|I'm off",
)
_PRAISE = _words(
    "amazing|awesome|great|gorgeous|beautiful|wonderful|lovely|cool|nice|incredible|inspiring",
    r"(?:is|are|be|was|were|looks?|sounds?) (?:so|such|super)",
)
_HEDGE = _words(
    "maybe|perhaps|probably|possibly|might|(?-i:may)|could|apparently|supposedly|reportedly|seems?",
    "I (?:think|guess|suppose|believe|heard|suspect)|not sure|rumou?rs?|likely|^if",
)
_NEEDS_CONTEXT = _words(
    r"(?:he|she|it|they|that|this|these|those)(?:'(?:s|re|ve|ll|d))?|his|her|its|their",
    "the (?:former|latter|other|same)",
)
_STANDING_RULE = _words("always|never|from now on")
_VERB = _words(
    "is|are|am|was|were|has|have|had|does|do|did|will|can|must|should|cannot|went|got|took|made",
    r"\w+n't|\w+ed|\w+[^\Wsui]s",
)
_OWN = re.compile(r"\b(?:I|we|my)\b", re.IGNORECASE)
_PERSONAL = re.compile(r"\b(?:I|we|you)\b(?!/)", re.IGNORECASE)
_BEFORE_NOUN = re.compile(r"(?:\b(?:the|an?|of|for|in|on|to|with|my|our|your)|'s) $")
_ADVERB = re.compile(r"(?:\s+(?:still|also|always|never|now|only|just|no longer|\w+ly))+$")

# The first that matches.
_TYPES = {
    "deadline": _words("due(?! to)|deadline|expires?", r"(?:have|has|need|needs) to .+ by"),
    "preference": _words(
        "prefers?|likes|loves|enjoys?|hates?|dislikes?|favou?rite|would rather",
        r"can't stand|fan of|(?:I|we|you|not)(?: \w+ly| also| still| just)? (?:like|love)",
        r"\w+'d rather|\w+n't like|no longer (?:like|love)",
    ),
    "goal": _words("(?:wants?|plans?|planning|aims?|hopes?|hoping|intends?|trying) to|goal"),
    "relationship": _words(
        "(?:married|engaged|reports) to|manages",
        "(?:wife|husband|partner|sister|brother|mother|father|son|daughter|manager|boss|friend)"
        "(?: is (?:called|named)| is (?-i:[A-Z])\\w+)",
    ),
    "procedure": _words(
        "^(?:we )?(?:always|never)|must|should|from now on", r"^we (?!\w+ed\b)\w+ (?:on|every)"
    ),
    "trait": _words(r"mov(?:e[sd]?|ing) to|born"),
    "note": _words(r"was|were|did|had|went|got|took|made|chose|bought|met|^(?:\w+ ){1,2}\w{3,}ed"),
}


class RuleVerdict:
    """Accepts English statements that are unhedged and name their subject, and gives each a type.

    Bare names are rejected, since the sentence around one holds the fact.
    """

    def llm_verdict(self, candidate: Candidate) -> VerdictResult:
        """The verdict on one span. Despite the name, which providers share, it asks no model."""
        if known := screened(candidate):
            return known
        text = candidate.text.replace("’", "'")
        text = _LEAD_IN.sub("", text, count=1) if len(text) <= _LONGEST else ""
        is_sentence = candidate.generator_rule == SENTENCE_RULE
        reason = _reason(text) if is_sentence else ReasonCode.NOT_A_FACT
        if reason != ReasonCode.ACCEPTED:
            return VerdictResult(candidate.candidate_id, MODEL_REASONS[reason], reason)
        kind = next((name for name, cue in _TYPES.items() if cue.search(text)), "trait")
        subject = _subject(text) or None
        return VerdictResult(candidate.candidate_id, MODEL_REASONS[reason], reason, subject, kind)


def _reason(text: str) -> ReasonCode:
    is_rule = _STANDING_RULE.match(text)
    is_code = re.search(r"```| = |[{};]$", text)
    if len(text.split()) < 3 or is_code or text.rstrip("\"')!").endswith(("?", ":")):
        return ReasonCode.NOT_A_FACT
    if _NO_STATEMENT.match(text):
        return ReasonCode.NOT_A_FACT
    if _CHATTER.search(text) or (_PRAISE.search(text) and not _OWN.search(text)):
        return ReasonCode.NOT_MEMORABLE
    if _HEDGE.search(text):
        return ReasonCode.LOW_CONFIDENCE
    if _NEEDS_CONTEXT.match(text):
        return ReasonCode.NEEDS_CONFIRMATION
    return ReasonCode.ACCEPTED if is_rule or _subject(text) else ReasonCode.NOT_A_FACT


def _subject(text: str) -> str:
    """The words before the first verb. "My car" is about its speaker, as "I drive" is."""
    if _STANDING_RULE.match(text):
        return ""
    opening = re.match(r"(?:(?:the|an?|my|our|your)\s+)?\S+", text, re.IGNORECASE)
    verb = next(
        (
            one
            for one in _VERB.finditer(text, opening.end() if opening else 0)
            if one[0].islower() and not _BEFORE_NOUN.search(text, 0, one.start())
        ),
        None,
    )
    if own := _PERSONAL.search(text, 0, verb.end() if verb else len("you ")):
        return own[0]
    words = _ADVERB.sub("", text[: verb.start()].rstrip()) if verb else ""
    owner = re.match(r"my\b|your\b|.+?(?='s\s)", words, re.IGNORECASE)
    return "" if len(words.split()) > 7 else owner[0] if owner else words
