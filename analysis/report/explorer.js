(() => {
  const worlds = JSON.parse(document.getElementById("explorer-data").textContent);
  const [arms, agents, rounds] = ["arm", "agent", "rounds"].map((name) => document.getElementById(`explorer-${name}`));
  const world = () => worlds[arms.selectedIndex];

  // Children that are strings become text nodes, so nobody's words are ever read as markup.
  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function nameOf(key) {
    const kind = key.slice(0, key.indexOf(":"));
    const id = key.slice(kind.length + 1);
    return kind === "item" ? `${world().titles[id]} (item ${id})` : kind === "user" ? `user ${id}` : "the recommender";
  }

  function link(key, text) {
    if (!(key in world().agents)) return text;
    const button = element("button", "", text);
    button.onclick = () => {
      agents.value = key;
      showAgent();
    };
    return button;
  }

  function slate(step) {
    const entries = step.shown.map((item) =>
      element("li", item === step.picked ? "picked" : "", link(`item:${item}`, world().titles[item])),
    );
    let outcome = step.failed ? "The decision failed." : "Picked nothing.";
    if (step.review) outcome = `Rated ${step.review[0]}/5. ${step.review[1]}`;
    return [element("p", "quiet", "Shown"), element("ol", "", ...entries), element("p", "", outcome)];
  }

  function memory(step) {
    const versions = (step.memory ?? []).flatMap(([version, text]) => [
      element("p", "quiet", `Memory, version ${version}`),
      element("p", "memory", text),
    ]);
    const sources = (step.from ?? []).map(([key, version, channel]) =>
      element("li", "", link(key, nameOf(key)), `, version ${version}, by ${channel}`),
    );
    return sources.length ? [...versions, element("p", "quiet", "Influenced by"), element("ul", "", ...sources)] : versions;
  }

  function showAgent() {
    const steps = Object.entries(world().agents[agents.value] ?? {});
    rounds.replaceChildren(
      ...steps.map(([round, step]) =>
        element(
          "div",
          "round",
          element("b", "", round === "0" ? "Start" : `Round ${round}`),
          element("div", "", ...(step.shown ? slate(step) : memory(step))),
          element("div", "", ...(step.shown ? memory(step) : [])),
        ),
      ),
    );
    rounds.scrollTop = 0;
  }

  function showArm() {
    const before = agents.value;
    const keys = ["user:", "recommender:", "item:"].flatMap((kind) => world().order.filter((key) => key.startsWith(kind)));
    agents.replaceChildren(...keys.map((key) => new Option(nameOf(key), key, false, key === before)));
    showAgent();
  }

  arms.append(...worlds.map(({ arm }) => new Option(arm)));
  arms.onchange = showArm;
  agents.onchange = showAgent;
  showArm();
})();
