"""What a column's name suggests that it holds. The content has the last word."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Literal, TypeAlias

Hint: TypeAlias = Literal["heading", "body", "note", "label", "metadata"]
"""A note is written about a record afterwards. Metadata says who, where and when."""


def split_name(name: str) -> list[str]:
    """`Ticket_Subject`, `ticketSubject` and `ticket.subject` have the same words. Accents go."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced.casefold()))
    return re.findall(r"[^\W\d_]+", letters)


def _words(listed: str) -> frozenset[str]:
    return frozenset(word for name in listed.split() for word in split_name(name))


def _names(listed: str) -> tuple[str, ...]:
    return tuple("".join(split_name(name)) for name in listed.split(","))


_TITLES = _words("title titel titre título titolo tytuł titul cím tittel başlık название 称谓")
_HEADINGS = _TITLES | _words(
    "subject headline heading summary betreff überschrift zusammenfassung kurzbeschreibung objet "
    "sujet résumé asunto resumen assunto resumo oggetto onderwerp temat předmět ämne emne aihe "
    "otsikko rubrik konu тема заголовок θέμα الموضوع العنوان 标题 標題 主题 主旨 件名 タイトル 제목"
)
_BODIES = _words(
    "text body abstract description content message comment comments review feedback complaint "
    "narrative details question query sentence utterance tweet transcript verbatim selftext "
    "beschreibung nachricht inhalt kommentar anfrage texte contenu commentaire corps avis texto "
    "descripción mensaje contenido comentario cuerpo descrição mensagem conteúdo corpo testo "
    "descrizione messaggio commento tekst beschrijving omschrijving bericht opis treść wiadomość "
    "popis zpráva beskrivning beskrivelse meddelande kuvaus viesti açıklama mesaj metin текст "
    "описание сообщение комментарий περιγραφή الوصف النص "
    "内容 內容 正文 描述 文本 评论 本文 説明 내용 본문"
)
_NOTES = _words(
    "note notes resolution solution reply answer response outcome reason rationale explanation "
    "justification diagnosis cause fix action close closing closure internal private agent "
    "reviewer annotator coder lösung antwort notiz notizen bemerkung réponse remarque resolución "
    "solución respuesta nota notas resolução solução resposta risoluzione soluzione risposta "
    "oplossing antwoord rozwiązanie odpowiedź решение ответ примечание "
    "备注 回复 解决方案 備考 回答 답변"
)
_LABELS = _words(
    "label labels class category categories topic topics intent tag tags theme sentiment target "
    "classification code group team queue department type decision included kategorie klasse thema "
    "catégorie classe étiquette categoría etiqueta clase tema categorie kategoria kategori "
    "категория метка класс 类别 分类 标签 分類 カテゴリ ラベル 분류"
)
_METADATA = _words(
    "id key name names author authors customer client user requester assignee reporter owner "
    "contact sender from to cc by company organization organisation employer affiliation "
    "affiliations address street city country region location place url link path file filename "
    "attachment attachments keywords journal publisher source product status state priority "
    "channel language gender date time created updated browser device kunde absender autor firma "
    "adresse nom auteur nombre cliente dirección nome indirizzo naam klant имя автор 姓名 氏名 이름"
)
# These may stand beside a heading's or a body's name without changing what it means.
_QUALIFIERS = _words(
    "ticket case issue incident request conversation email e mail post article news page document "
    "item story problem customer consumer user short long full main first initial original raw "
    "plain html clean cleaned de du des la le l d del della do da der van"
)
_HINTS: dict[Hint, frozenset[str]] = {"label": _LABELS, "metadata": _METADATA}
_HEADING_NAMES = _names("short description, ticket name, case name")
_NOTE_NAMES = _names("comments and work notes, additional comments")

# In order of preference: Web of Science and EBSCO, IEEE, RefWorks, Ovid and RIS tags.
REFERENCE_TITLES = _names(
    "title, article title, document title, primary title, title primary, item title, paper title, "
    "titel, titre, título, titolo, 题名, 篇名, 标题, TI"
)
_ABSTRACTS = _names(
    "abstract, abstract note, notes abstract, abstract text, article abstract, paper abstract, "
    "abstracts, 摘要, 抄録, 초록, аннотация"
)
_ABSTRACTS_AMONG_REFERENCES = _names("AB, résumé, resumen, resumo, zusammenfassung, summary")
REFERENCE_ABSTRACTS = _ABSTRACTS + _ABSTRACTS_AMONG_REFERENCES
_BIBLIOGRAPHIC = _names(
    "DOI, PMID, PMCID, PubMed ID, ISSN, ISBN, authors, journal, journal/book, journal title, "
    "source title, publication title, periodical full, publication year, volume, short title, "
    "year, auteurs, autores, autoren, revue, revista, zeitschrift, AU, SO, PY, DI, UT"
)


def name_hint(name: str) -> Hint | None:
    words = split_name(name)
    if not _NOTES.isdisjoint(words) or "".join(words) in _NOTE_NAMES:
        return "note"
    # The outer keys of a dotted path, such as `fields.summary`, only say where it is kept.
    words = split_name(name.rpartition(".")[2]) or words
    own = set(words) - _QUALIFIERS
    if "".join(words) in _HEADING_NAMES or (own & _HEADINGS and own <= _HEADINGS | _BODIES):
        return "heading"
    if own and own <= _BODIES:
        return "body"
    if words[-1:] == ["name"]:
        # `Category name` and `labels.name` hold classes, and `Customer name` does not.
        words = [word for word in split_name(name) if word in _LABELS] or words
    return next((hint for hint, known in _HINTS.items() if known.intersection(words[-1:])), None)


def is_title(name: str) -> bool:
    """Whether a heading's name is also the word for a person's title."""
    return not _TITLES.isdisjoint(split_name(name))


def is_comment(name: str) -> bool:
    """A comment is the body where there is no other, and else a remark on that."""
    return re.search("[ck]omm?ent", name.casefold()) is not None


def reference_columns(columns: Collection[str]) -> dict[str, str]:
    """The `title` and any `abstract` of an export of references. Empty for any other table."""
    keys = {"".join(split_name(name)): name for name in reversed(list(columns))}

    def first(names: Iterable[str]) -> str | None:
        return next((keys[name] for name in names if name in keys), None)

    bibliographic = sum(name in keys for name in _BIBLIOGRAPHIC) > 1
    title = first(REFERENCE_TITLES)
    abstract = first(_ABSTRACTS + (_ABSTRACTS_AMONG_REFERENCES if bibliographic else ()))
    if title and abstract:
        return {"title": title, "abstract": abstract}
    has_body = any(name_hint(name) == "body" for name in columns if not is_comment(name))
    return {"title": title} if title and bibliographic and not has_body else {}
