// The choice between a project's two labelling goals.

import { choice, h } from "../dom.js";

export function goalField(currentGoal) {
  const radio = (value) => ({ type: "radio", name: "goal", value, checked: value === currentGoal });
  return h("fieldset", h("legend", "Goal"),
    choice(radio("find"), "Find the relevant ones", "The likeliest come first, and you are told when you can stop."),
    choice(radio("teach"), "Teach a model to sort them all", "Those that it would learn most from come first."));
}
