# Makes bindings and policies that were listed from Karmada fit to be created on an Eskadra hub. See docs/tasks/move-from-karmada.md.
.items[] |= (
  del(.status)
  | .metadata |= ({name, namespace, labels, annotations} | with_entries(select(.value != null)))
  | if .kind | test("Binding$|PropagationPolicy$") then .spec.conflictResolution = "Overwrite" else . end
)
