"""Guess what a column holds from its name, in many languages. Its content can overrule this."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Literal, TypeAlias

Hint: TypeAlias = Literal["heading", "body", "note", "label", "metadata"]
"""What a name suggests.

A heading (subject, title) and a body are a record's own text. A note (reply, resolution) is written
about the record afterwards, so it may leak the label. Metadata says who, where and when.
"""

_MAX_NAME_LENGTH = 200


def split_name(name: str) -> list[str]:
    """Split a name into lower-case words without accents.

    `Ticket_Subject`, `ticketSubject` and `ticket.subject` all give the same words.
    """
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:_MAX_NAME_LENGTH])
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", separated.casefold()))
    return re.findall(r"[^\W\d_]+", letters)


def _word_set(names: str) -> frozenset[str]:
    """Return the normalised words of a space-separated list."""
    return frozenset(word for name in names.split() for word in split_name(name))


def _name_keys(names: str) -> tuple[str, ...]:
    """Normalise each name of a comma-separated list, and join its words."""
    return tuple("".join(split_name(name)) for name in names.split(","))


_TITLES = _word_set("title titel titre título titolo tytuł titul cím tittel başlık название 称谓")
_HEADINGS = _TITLES | _word_set(
    "subject headline heading summary betreff überschrift zusammenfassung kurzbeschreibung objet "
    "sujet résumé asunto resumen assunto resumo oggetto onderwerp temat předmět ämne emne aihe "
    "otsikko rubrik konu тема заголовок θέμα الموضوع العنوان 标题 標題 主题 主旨 件名 タイトル 제목"
)
_BODIES = _word_set(
    "text body abstract description content message comment comments review feedback complaint "
    "narrative details question query sentence utterance tweet transcript verbatim selftext "
    "beschreibung nachricht inhalt kommentar anfrage texte contenu commentaire corps avis texto "
    "descripción mensaje contenido comentario cuerpo descrição mensagem conteúdo corpo testo "
    "descrizione messaggio commento tekst beschrijving omschrijving bericht opis treść wiadomość "
    "popis zpráva beskrivning beskrivelse meddelande kuvaus viesti açıklama mesaj metin текст "
    "описание сообщение комментарий περιγραφή الوصف النص "
    "内容 內容 正文 描述 文本 评论 本文 説明 내용 본문"
)
_NOTES = _word_set(
    "note notes resolution solution reply answer response outcome reason rationale explanation "
    "justification diagnosis cause fix action close closing closure internal private agent "
    "reviewer annotator coder lösung antwort notiz notizen bemerkung réponse remarque resolución "
    "solución respuesta nota notas resolução solução resposta risoluzione soluzione risposta "
    "oplossing antwoord rozwiązanie odpowiedź решение ответ примечание "
    "备注 回复 解决方案 備考 回答 답변"
)
_LABELS = _word_set(
    "label labels class category categories topic topics intent tag tags theme sentiment target "
    "classification code group team queue department type decision included kategorie klasse thema "
    "catégorie classe étiquette categoría etiqueta clase tema categorie kategoria kategori "
    "категория метка класс 类别 分类 标签 分類 カテゴリ ラベル 분류"
)
_METADATA = _word_set(
    "id key name names author authors customer client user requester assignee reporter owner "
    "contact sender from to cc by company organization organisation employer affiliation "
    "affiliations address street city country region location place url link path file filename "
    "attachment attachments keywords journal publisher source product status state priority "
    "channel language gender date time created updated browser device kunde absender autor firma "
    "adresse nom auteur nombre cliente dirección nome indirizzo naam klant имя автор 姓名 氏名 이름"
)
# Words that do not change the meaning of a heading's or a body's name, as in "ticket subject".
_QUALIFIERS = _word_set(
    "ticket case issue incident request conversation email e mail post article news page document "
    "item story problem customer consumer user short long full main first initial original raw "
    "plain html clean cleaned de du des la le l d del della do da der van"
)
_HINTS_BY_LAST_WORD: dict[Hint, frozenset[str]] = {"label": _LABELS, "metadata": _METADATA}
_HEADING_NAMES = _name_keys("short description, ticket name, case name")
_NOTE_NAMES = _name_keys("comments and work notes, additional comments")

# In order of preference: Web of Science and EBSCO, IEEE, RefWorks, Ovid and RIS tags.
REFERENCE_TITLES = _name_keys(
    "title, article title, document title, primary title, title primary, item title, paper title, "
    "titel, titre, título, titolo, 题名, 篇名, 标题, TI"
)
_ABSTRACTS = _name_keys(
    "abstract, abstract note, notes abstract, abstract text, article abstract, paper abstract, "
    "abstracts, 摘要, 抄録, 초록, аннотация"
)
# These mean "abstract" only in a table that has other bibliographic columns.
_AMBIGUOUS_ABSTRACTS = _name_keys("AB, résumé, resumen, resumo, zusammenfassung, summary")
REFERENCE_ABSTRACTS = _ABSTRACTS + _AMBIGUOUS_ABSTRACTS
_BIBLIOGRAPHIC = _name_keys(
    "DOI, PMID, PMCID, PubMed ID, ISSN, ISBN, authors, journal, journal/book, journal title, "
    "source title, publication title, periodical full, publication year, volume, short title, "
    "year, auteurs, autores, autoren, revue, revista, zeitschrift, AU, SO, PY, DI, UT"
)


def name_hint(name: str) -> Hint | None:
    """Return what a column's name suggests that it holds, if anything."""
    words = split_name(name)
    if not _NOTES.isdisjoint(words) or "".join(words) in _NOTE_NAMES:
        return "note"
    # The outer keys of a dotted path, such as `fields.summary`, only say where it is stored.
    words = split_name(name.rpartition(".")[2]) or words
    main_words = set(words) - _QUALIFIERS
    if "".join(words) in _HEADING_NAMES:
        return "heading"
    if main_words & _HEADINGS and main_words <= _HEADINGS | _BODIES:
        return "heading"
    if main_words and main_words <= _BODIES:
        return "body"
    if words[-1:] == ["name"]:
        # `Category name` and `labels.name` hold classes, and `Customer name` does not.
        words = [word for word in split_name(name) if word in _LABELS] or words
    for hint, known_words in _HINTS_BY_LAST_WORD.items():
        if words and words[-1] in known_words:
            return hint
    return None


def is_title(name: str) -> bool:
    """Return whether a name includes "title", which can mean a heading or a person's title."""
    return not _TITLES.isdisjoint(split_name(name))


def is_comment(name: str) -> bool:
    """Return whether a name includes "comment". That is the body only if there is no other."""
    return re.search("[ck]omm?ent", name.casefold()) is not None


def reference_columns(columns: Collection[str]) -> dict[str, str]:
    """Map `title` and `abstract` to their columns, if the table is an export of references.

    The abstract may be missing. For any other table, the result is empty.
    """
    # Reversed, so that the first of several columns with one key wins.
    by_key = {"".join(split_name(name)): name for name in reversed(list(columns))}

    def find_first(keys: Iterable[str]) -> str | None:
        return next((by_key[key] for key in keys if key in by_key), None)

    is_bibliographic = sum(key in by_key for key in _BIBLIOGRAPHIC) > 1
    title = find_first(REFERENCE_TITLES)
    abstract = find_first(REFERENCE_ABSTRACTS if is_bibliographic else _ABSTRACTS)
    if title and abstract:
        return {"title": title, "abstract": abstract}
    has_body = any(name_hint(name) == "body" for name in columns if not is_comment(name))
    return {"title": title} if title and is_bibliographic and not has_body else {}
