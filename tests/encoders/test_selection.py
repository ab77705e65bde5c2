"""The choice of encoder by language. The sentences are model-written."""

import itertools
import logging
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tamis
from tamis.data.languages import detect_other_languages
from tamis.encoders.files import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from tamis.encoders.selection import needs_multilingual
from tamis.model.classifier import fitted_model
from tamis.model.config import ModelConfig
from tamis.model.featurize import featurize
from tamis.project.active_learning.feature_matrix import add_embeddings, build_feature_matrix
from tamis.project.settings import Settings

SHORT = {
    "de": "Meine Karte ist noch nicht da|Ich habe das Passwort vergessen|Die Rechnung ist falsch|"
    "Wo bleibt mein Paket|Bitte den Vertrag kündigen|Danke für die schnelle Hilfe",
    "fr": "Ma carte n'est pas arrivée|J'ai oublié mon mot de passe|La facture est fausse|"
    "Où est mon colis|Je veux résilier le contrat|Merci pour votre aide",
    "es": "Mi tarjeta no ha llegado|He olvidado mi contraseña|La factura está mal|"
    "Dónde está mi paquete|Quiero cancelar el contrato|Gracias por su ayuda",
    "nl": "Mijn kaart is nog niet aangekomen|Ik ben mijn wachtwoord vergeten|De factuur klopt niet|"
    "Waar is mijn pakket|Ik wil het contract opzeggen|Bedankt voor de snelle hulp",
    "zh": "我的卡还没有到|我忘记了密码|账单有错误|我的包裹在哪里|我想取消合同|谢谢你们的帮助",
    "ru": "Моя карта ещё не пришла|Я забыл пароль|В счёте ошибка|"
    "Где моя посылка|Хочу расторгнуть договор|Спасибо за помощь",
}
ENGLISH = {
    "jargon": "Kubernetes etcd quorum loss|nginx TLS handshake timeout|PostgreSQL autovacuum bloat|"
    "gRPC deadline exceeded|Terraform state drift|Redis OOM eviction",
    "tweets": "@user lol smh 😂😂 #mondayblues|omg sooo tired rn|ngl dat was fire 🔥|"
    "brb gonna cry|ugh traffic again #fml|yaaas queen @user",
    "names": "Abagael|Giuseppe|Svetlana|Heinrich|Yolanda|Kristoffer|Marguerite|Nikolai|Joaquin",
    "code": "def main(argv):|return x.strip()|int n = sizeof(buf);|SELECT id FROM users;|"
    "import numpy as np|for (i = 0; i < n; i++)",
    "medicine": "Enalapril versus captopril in diabetic nephropathy|Acute myocardial infarction|"
    "Sumatriptan pharmacokinetics|Otitis media|Angina pectoris|Systemic lupus erythematosus",
    "no words": "12345|||https://example.de/über/uns|:-)|\ud83d",
}
TOPICS = {
    "Fußball": (
        ("Stürmer und Torwart", "Die Mannschaft und ihr Trainer", "Alle Spieler des Vereins"),
        ("werden das Pokalspiel gewinnen", "werden zwei Tore schießen", "werden Meister"),
        ("und das Stadion wird jubeln", "und der Schiedsrichter pfeift", "und das ist Abseits"),
    ),
    "Kochen": (
        ("Eine Suppe mit Zwiebeln", "Eine Soße mit Butter", "Ein Braten mit Kartoffeln"),
        ("muss man lange im Topf garen", "muss man mit Salz würzen", "muss man in Öl anbraten"),
        ("damit es gut schmeckt", "damit es ein Festessen gibt", "wenn man sich ans Rezept hält"),
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def german():
    rows = [
        (" ".join(parts), topic)
        for topic, choices in TOPICS.items()
        for parts in itertools.product(*choices)
    ]
    return pl.DataFrame(rows, ["text", "label"], orient="row")


def said_so(notes):
    return sum("Used the multilingual encoder" in note for note in notes) == 1


@pytest.mark.parametrize("language", SHORT)
def test_a_few_short_texts_show_their_language(language):
    assert detect_other_languages(SHORT[language].split("|"), 0.1)[0] == language


@pytest.mark.parametrize("kind", ENGLISH)
def test_unusual_english_is_still_english(kind):
    assert not needs_multilingual(ENGLISH[kind].split("|"))


def test_mixed_languages_need_the_multilingual_encoder_and_a_few_foreign_texts_do_not(
    tickets, german
):
    english, other = tickets[0][:200], german["text"].to_list()
    assert needs_multilingual(english + other[:40])
    assert not needs_multilingual(english + other[:5])
    assert not needs_multilingual([])


def test_the_languages_do_not_depend_on_the_order_of_rows(tickets, german):
    texts = [*tickets[0], *german["text"], *SHORT["fr"].split("|")]
    assert detect_other_languages(texts, 0.01) == detect_other_languages(texts[::-1], 0.01) != []


def test_plain_english_does_not_load_the_identifier(examples):
    program = (
        "import sys, polars, tamis.encoders.selection as s;"
        "s.needs_multilingual(polars.read_csv(sys.argv[1])['message']);"
        "sys.exit('py3langid' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, examples / "tickets.csv"], check=True)


def test_class_names_sort_german_texts_and_the_model_keeps_the_encoder(german, folder):
    tamis.train(german.select("text"), "m.tamis", classes=list(TOPICS))
    model = tamis.load("m.tamis")
    assert fitted_model(model).scorer.encoder.identity.name == MULTILINGUAL_ENCODER
    texts, names = (tamis.embed(one, encoder="multilingual") for one in (german["text"], [*TOPICS]))
    nearest = np.array([*TOPICS])[(texts @ names.T).argmax(axis=1)]
    assert model.score(*german) >= (nearest == german["label"].to_numpy()).mean() > 0.9


def test_an_encoder_that_was_named_is_used(german):
    model = tamis.Classifier("semantic", encoder="minilm").fit(german["text"], german["label"])
    assert fitted_model(model).scorer.encoder.identity.name == DEFAULT_ENCODER


def test_unlabelled_rows_count_and_every_fold_has_the_same_encoder(checked, german):
    corpus = featurize(ModelConfig.of(preset="semantic"), checked[0], german["text"])
    assert said_so(corpus.notes)
    assert corpus.take(np.arange(5)).encoder.identity.name == MULTILINGUAL_ENCODER


def test_offline_the_english_encoder_is_not_used_instead(german, folder):
    german.write_csv("de.csv")
    run = subprocess.run(
        [sys.executable, "-m", "tamis", "explore", "de.csv"],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path("none").resolve())},
        text=True,
        capture_output=True,
    )
    assert (run.returncode, "not in English" in run.stderr.splitlines()[-1]) == (1, True)


@pytest.mark.parametrize("preset", ["semantic", "fast"])
def test_german_clusters_are_named_by_their_subjects(german, preset):
    found = tamis.explore(german, clusters=2, preset=preset)
    assert found.table.select("label", "cluster").n_unique() == 2
    assert said_so(found.notes) == (preset == "semantic")
    words = {word for one in found.clusters for word in itertools.chain(one.words, *one.topics)}
    assert not words & {"und", "werden", "das", "der", "wird", "muss", "man", "mit", "damit", "es"}
    assert {"torwart", "stadion", "suppe", "kartoffeln", "salz", "tore"} & words


def test_an_english_cluster_keeps_a_word_that_is_a_stop_word_in_german(german):
    places = "north", "south", "east", "west", "desert", "hills"
    english = [f"The war in the {a} spread to the {b}" for a in places for b in places]
    texts = pl.DataFrame({"text": [*english, *german["text"][:27]]})
    names = [one.words for one in tamis.explore(texts, clusters=2, preset="fast").clusters]
    assert ("war" in names[0], "und" in names[1]) == (True, False)


def test_english_questions_link_to_german_answers(german):
    questions = pl.DataFrame({"text": ["How do I cook a meal?", "Who will win the match?"]})
    links = tamis.link(questions, german.select("text"), threshold=0)
    assert german["label"][links.table["target_row"]].to_list() == ["Kochen", "Fußball"]
    assert said_so(links.notes)


def test_a_project_ranks_german_texts_by_embeddings(german):
    matrix = build_feature_matrix(german, Settings(fields={"text": "text"}))
    matrix = add_embeddings(matrix, None, None, lambda share: None)
    assert set(german["label"][np.argsort(-matrix.similarity("cooking"))[:27]]) == {"Kochen"}
    assert said_so(matrix.notes)


def test_embed_gives_a_text_one_vector_whatever_comes_with_it(german, caplog):
    (alone,) = tamis.embed(["my card is late"])
    with caplog.at_level(logging.WARNING, "tamis"):
        among = tamis.embed(["my card is late", *german["text"]])[0]
    assert np.array_equal(alone, among)
    assert 'encoder="multilingual"' in caplog.text
