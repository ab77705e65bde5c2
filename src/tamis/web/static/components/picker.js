// The class buttons: a digit for each of the first ten, and a box that finds or adds a class.

import { write } from "../core/outbox.js";
import { labelName, state } from "../core/state.js";
import { fill, h, key, number, toast } from "../dom.js";
import { searchClasses } from "./class-search.js";

const DIGITS = [..."1234567890"];
const LIST_KEYS = ["ArrowDown", "ArrowUp", "Enter", "Escape"];
const MAX_BUTTONS = 100;
// With more classes than buttons, people search rather than scroll, and a short list is quicker to draw.
const MAX_BUTTONS_BEFORE_SEARCH = 20;
// A digit in the box may be a shortcut, or the start of a name such as "3d secure". A pause tells them apart.
const DIGIT_PAUSE_MS = 600;
const NO_MATCH = "No class has that name. To add it, press ↓ and then Enter.";
const NO_SAFE_MATCH = "No class has exactly that name. Choose one, or add it, with ↓ and then Enter.";

// Whether the last class was chosen by its digit. The next digit then counts without the pause.
let isUsingDigits = false;

// Whether the project has too few classes to label with.
export function lacksClasses() {
  return state.classes.length < (state.settings.multi_label ? 1 : 2);
}

// Lets a long name such as "card_payment_fee" wrap after its separators rather than within a word.
export function withLineBreaks(name) {
  return name.split(/(?<=[_/.])/).map((part, index) => [index > 0 && h("wbr"), part]);
}

function keepExisting(ids) {
  return (ids ?? []).filter((id) => state.classes.some((entry) => entry.id === id));
}

export function hasManyClasses() {
  return state.classes.length > DIGITS.length;
}

// `elements` are the picker's parts, `keys` its shortcuts, and `input` its box.
export class ClassPicker {
  #isMultiLabel = state.settings.multi_label;
  // While the first classes are being named, typing only ever adds classes and labels nothing.
  #isNaming = lacksClasses();
  #options;
  #ticked;
  #list;
  #spoken = h("span.unseen", { role: "status" });
  #summary = h("p.ticked", { role: "status" });
  // What the buttons stand for, in order: `{ id, name }` for a class and `{ name }` for a new one.
  #choices = [];
  // The index of the choice that Enter takes, or -1.
  #highlight = -1;
  // Whether the person put the cursor in the box. Digits then type, like everything else.
  #isBoxChosen = false;
  #digitTimer;
  #drawnRevision = state.revision;

  // Options:
  //   selected  the ids of the classes to show as chosen, if any.
  //   onLabel   is called with the ids of the label's classes.
  //   onTick    is called with the ids of the ticked classes whenever they change.
  //   likeliest the ids of the classes to list first. They keep their digits, and their order never changes.
  //   onShow    is called with the ids of the listed classes, and of the one that the person points at.
  constructor(options) {
    this.#options = options;
    this.#ticked = new Set(keepExisting(options.selected));
    this.hasManyClasses = hasManyClasses();
    this.#list = h(this.hasManyClasses ? ".classes.many" : ".classes", { role: "group", "aria-label": "Classes" });
    this.input = h("input.class-box", {
      "aria-label": "Find or add a class",
      placeholder: "Find or add a class",
      maxlength: 200,
      autocomplete: "off",
      autocapitalize: "off",
      hidden: !this.hasManyClasses && state.classes.length > 1,
      oninput: () => this.#onInput(),
      onkeydown: (event) => this.#onBoxKey(event),
      onpointerdown: () => this.openBox(),
    });
    this.elements = [this.input, this.#spoken, this.#list];
    this.keys = { c: () => this.openBox() };
    DIGITS.forEach((digit, index) => {
      this.keys[digit] = () => state.classes[index] && this.#pick(state.classes[index].id);
    });
    if (this.#isMultiLabel) {
      this.keys.Enter = () => this.#save();
      this.elements.push(this.#summary, h("button.primary", { onclick: this.keys.Enter }, "Save and go on", key("Enter")));
    }
    this.#draw();
  }

  // Puts the cursor in the box at the person's request.
  openBox() {
    this.#isBoxChosen = true;
    this.focusBox();
    this.#markDigits();
  }

  focusBox() {
    this.input.hidden = false;
    this.input.focus({ preventScroll: true });
  }

  // Draws the buttons again if the project's classes have changed, as when a colleague adds one.
  update() {
    if (this.#drawnRevision === state.revision) return;
    this.#drawnRevision = state.revision;
    const ticked = keepExisting([...this.#ticked]);
    const hasLostTick = ticked.length < this.#ticked.size;
    this.#ticked = new Set(ticked);
    if (hasLostTick && this.#isMultiLabel) toast("A class that was ticked has been removed, or merged into another.");
    this.#draw();
  }

  // Shows these classes as chosen, in place of the option `selected`.
  select(ids) {
    if (String(ids) === String(this.#options.selected)) return;
    this.#options.selected = ids;
    this.#ticked = new Set(keepExisting(ids));
    this.#draw();
  }

  #typed() {
    return this.input.value.trim();
  }

  #clearBox() {
    clearTimeout(this.#digitTimer);
    this.input.value = "";
    this.#draw();
  }

  #pick(id) {
    if (this.#isMultiLabel) {
      // A typed name asks for the class, so it never unticks it.
      if (this.#typed() || !this.#ticked.delete(id)) this.#ticked.add(id);
      this.#options.onTick([...this.#ticked]);
    }
    this.#clearBox();
    if (!this.#isMultiLabel) this.#options.onLabel([id]);
  }

  async #addClass(name) {
    // The box is cleared at once, since the next name may be typed before the server answers.
    this.#clearBox();
    const { id } = await write("classes", { name }, { description: `the class “${name}”` });
    if (this.#isNaming || !this.input.isConnected) this.#draw();
    else this.#pick(id);
  }

  #choose(choice) {
    return choice.id === undefined ? this.#addClass(choice.name) : this.#pick(choice.id);
  }

  // Takes the highlighted choice, as Enter does, or says why there is none.
  async #chooseHighlighted() {
    const choice = this.#choices[this.#highlight];
    if (!choice) {
      toast(this.#choices.length > 1 ? NO_SAFE_MATCH : NO_MATCH);
      return false;
    }
    if (this.#isNaming && choice.id !== undefined && !this.#isMultiLabel && !this.#classOfTypedDigit()) {
      toast(`“${choice.name}” is a class already. To label with it, use its button or its number.`);
      this.#clearBox();
      return false;
    }
    await this.#choose(choice);
    return true;
  }

  // Saves the ticks. A class that is typed and highlighted, but not yet ticked, is meant too.
  async #save() {
    if (this.#typed() && !await this.#chooseHighlighted()) return;
    if (this.input.isConnected) this.#options.onLabel([...this.#ticked]);
  }

  // Whether a digit in the empty box can be a shortcut. It cannot if a class name starts with a digit.
  #boxTakesShortcuts() {
    return !this.#isBoxChosen && !state.classes.some((entry) => /^\d/.test(entry.name));
  }

  #classOfTypedDigit() {
    return this.#boxTakesShortcuts() ? state.classes[DIGITS.indexOf(this.input.value)] : undefined;
  }

  #onInput() {
    clearTimeout(this.#digitTimer);
    isUsingDigits = false;
    this.#draw();
    const shortcutClass = this.#classOfTypedDigit();
    if (!shortcutClass) return;
    this.#digitTimer = setTimeout(() => {
      if (!this.input.isConnected || document.activeElement !== this.input) return;
      isUsingDigits = true;
      this.#pick(shortcutClass.id);
    }, DIGIT_PAUSE_MS);
  }

  #onBoxKey(event) {
    if (event.isComposing) return;
    const walksList = this.#options.likeliest.length > 0 && (event.key === "ArrowDown" || this.#highlight >= 0);
    if (!this.#typed() && !(walksList && LIST_KEYS.includes(event.key))) {
      // A tick stores nothing, so it needs no pause.
      const isShortcut = this.#boxTakesShortcuts() && !this.#isNaming && (isUsingDigits || this.#isMultiLabel);
      if (/^\d$/.test(event.key) && !isShortcut) event.stopPropagation();
      // While classes are being named, a stray Enter must not save the document with no class.
      if (event.key === "Enter" && this.#isNaming && this.#ticked.size === 0) event.stopPropagation();
      return;
    }
    if (event.key === "Enter") this.#chooseHighlighted();
    else if (event.key === "ArrowDown") this.#moveHighlight(1);
    else if (event.key === "ArrowUp") this.#moveHighlight(-1);
    else if (event.key === "Escape") this.#clearBox();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #moveHighlight(step) {
    clearTimeout(this.#digitTimer);
    this.#highlight = Math.min(Math.max(this.#highlight + step, 0), this.#choices.length - 1);
    this.#showHighlight();
  }

  #findChoices() {
    const typed = this.#typed();
    this.#highlight = -1;
    if (!typed) {
      const { likeliest } = this.#options;
      const first = likeliest.flatMap((id) => state.classes.find((entry) => entry.id === id) ?? []);
      const listed = state.classes.length > MAX_BUTTONS ? state.classes.slice(0, MAX_BUTTONS_BEFORE_SEARCH) : state.classes;
      this.#choices = [...first, ...listed.filter((entry) => !likeliest.includes(entry.id))];
      return;
    }
    const shortcutClass = this.#classOfTypedDigit();
    const matches = searchClasses(state.classes, typed).filter((match) => match.id !== shortcutClass?.id);
    this.#choices = [...(shortcutClass ? [shortcutClass] : []), ...matches].slice(0, MAX_BUTTONS);
    const isNew = !matches[0]?.isExact;
    if (isNew) this.#choices.push({ name: typed });
    // Enter alone adds a class only while the page asks for names, so a typo never makes one.
    if (shortcutClass) this.#highlight = 0;
    else if (this.#isNaming && isNew) this.#highlight = this.#choices.length - 1;
    else if (matches[0]?.isSafe) this.#highlight = 0;
  }

  #draw() {
    const focusedId = this.#list.contains(document.activeElement) && document.activeElement.dataset.id;
    const { scrollTop } = this.#list;
    this.#findChoices();
    fill(this.#list, this.#choices.map((choice) => this.#button(choice)));
    this.#list.scrollTop = scrollTop;
    if (focusedId) this.#list.querySelector(`[data-id="${focusedId}"]`)?.focus({ preventScroll: true });
    this.#markDigits();
    this.#showHighlight();
    // The list scrolls and is filtered, so the ticks are also shown where they are always in sight.
    const chips = [...this.#ticked].map((id) => h("span.chip", labelName([id])));
    fill(this.#summary, chips.length > 0 ? [h("span.unseen", "Ticked: "), chips] : h("span.soft", "No class is ticked."));
  }

  // Lets the style sheet show "Esc" before the digits when the box would take them for itself.
  #markDigits() {
    this.#list.classList.toggle("digits-after-escape", !this.#boxTakesShortcuts());
  }

  #showHighlight() {
    const buttons = [...this.#list.children];
    buttons.forEach((button, index) => button.classList.toggle("active", index === this.#highlight));
    buttons[this.#highlight]?.scrollIntoView({ block: "nearest" });
    const addButton = this.#list.querySelector(".add-class");
    if (addButton) {
      const isHighlighted = addButton.classList.contains("active");
      addButton.querySelector("kbd").textContent = isHighlighted ? "Enter" : "↓ Enter";
      addButton.querySelector("kbd").hidden = !isHighlighted && this.#highlight !== buttons.length - 2;
    }
    this.#reportShown(this.#choices[this.#highlight]?.id);
    const highlighted = buttons[this.#highlight]?.querySelector("span").textContent;
    const advice = buttons.length > 1 ? NO_SAFE_MATCH : NO_MATCH;
    fill(this.#spoken, highlighted ?? (this.#typed() && advice));
  }

  #reportShown(pointedId) {
    this.#options.onShow(this.#choices.flatMap((choice) => choice.id ?? []), pointedId);
  }

  #button(choice) {
    if (choice.id === undefined) {
      return h("button.add-class", { onclick: () => this.#addClass(choice.name) }, h("span", `Add “${choice.name}”`), key("Enter"));
    }
    const digit = DIGITS[state.classes.slice(0, DIGITS.length).findIndex((entry) => entry.id === choice.id)];
    const showsState = this.#isMultiLabel || this.#options.selected;
    return h("button",
      {
        "aria-pressed": showsState ? String(this.#ticked.has(choice.id)) : null,
        "aria-keyshortcuts": digit,
        "data-id": choice.id,
        "data-likely": !this.#typed() && this.#options.likeliest.includes(choice.id),
        onclick: () => this.#pick(choice.id),
        onpointermove: (event) => event.pointerType === "mouse" && this.#reportShown(choice.id),
        onfocus: () => this.#reportShown(choice.id),
        // A click leaves the focus where it was, so that Enter then saves and does not press this again.
        onmousedown: (event) => this.#keepFocus(event),
        onkeydown: (event) => this.#onButtonKey(event, choice.id),
      },
      digit && !this.#typed() && key(digit),
      h("span", withLineBreaks(choice.name), choice.title && h("span.class-title", ` ${choice.title}`)),
      h("span.soft", { "aria-hidden": "true" }, number(state.counts[choice.id] ?? 0)));
  }

  #keepFocus(event) {
    event.preventDefault();
    if (document.activeElement !== this.input) this.#list.closest("main").focus({ preventScroll: true });
  }

  // On a class that was reached with Tab, Enter ticks it, and then saves. Space ticks and unticks.
  #onButtonKey(event, id) {
    if (event.key !== "Enter" || !this.#isMultiLabel || !this.#ticked.has(id)) return;
    event.preventDefault();
    this.#save();
  }
}
