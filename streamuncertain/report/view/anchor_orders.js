// The dialogs that let go, adjust and weigh. Nothing changes the watch on a single tap.

const anchorOrders = {
  letGo(watch) {
    const cable = this.lengthField("Cable", watch.cable);
    const again = watch.anchor ? " The anchor that is set now will be forgotten." : "";
    this.open("Let go here?", [
      element("p", "", `Press as the anchor leaves the bow.${again}`),
      this.form([cable], "Let go now", () => ["mark", { zone: watch.name, cable_m: cable.metres() }]),
    ]);
  },

  adjust({ name, cable: cableM, phase }) {
    const cable = this.lengthField("Cable out", cableM);
    const bearing = this.field("Bearing, °T", { type: "number", min: 0, max: 360, step: "any" });
    const distance = this.lengthField("Distance");
    const at = this.field("Coordinates", { placeholder: "50°09.24'N 5°01.08'W", maxlength: 80 });
    const mark = (where) => ["mark", { zone: name, cable_m: cable.metres(), ...where }];
    const byBearing = () => mark({ bearing_deg: +bearing.input.value, distance_m: distance.metres() });
    const veer = () => ["veer", { name, cable_m: cable.metres() }];
    const find = async () => {
      if (phase === "watching") await live.send("disarm", { name });
      await live.send("arm", { name });
      return veer();
    };
    this.open("Adjust the watch", [
      phase === "weighed" ? cable.label : this.form([cable], "Change the cable", veer),
      this.form([bearing, distance], "Set the anchor by bearing", byBearing),
      this.form([at], "Set the anchor there", () => mark({ at: at.input.value })),
      this.form([], "Find it from the swing", find),
    ]);
  },

  weigh({ name }) {
    this.open("Weigh anchor?", [
      element("p", "", "The watch will be off until you set it again."),
      this.form([], "Weigh now", () => ["disarm", { name }]),
    ]);
  },

  open(title, children) {
    const dialog = having(element("dialog"), { id: "anchor-orders" });
    const cancel = having(button("", () => dialog.close(), "Cancel"), { autofocus: "" });
    dialog.append(element("h2", "", title), ...children, element("p", "refusal critical"), cancel);
    dialog.onclose = () => dialog.remove();
    document.body.append(dialog);
    dialog.showModal();
  },

  /** `command` gives the path and the body. A refusal leaves the dialog open, and says why. */
  form(fields, text, command) {
    const form = element("form", "", ...fields.map(({ label }) => label), element("button", "primary", text));
    form.onsubmit = async (event) => {
      event.preventDefault();
      const dialog = form.closest("dialog");
      const reply = await live.send(...(await command()));
      byId("toast").hidden = true;
      if (reply.ok) dialog.close();
      else fill(dialog.querySelector(".refusal"), [capitalised(reply.text)]);
    };
    return form;
  },

  field(text, attributes) {
    const input = having(element("input"), { required: "", ...attributes });
    return { input, label: element("label", "", text, input) };
  },

  lengthField(text, metres) {
    const { length, metres: perUnit } = anchorPanel.units;
    const value = metres && Math.round(metres / perUnit);
    const field = this.field(`${text}, ${length}`, { type: "number", min: 1, step: "any", value });
    return { ...field, metres: () => field.input.value * perUnit };
  },
};
