# What a kubeadm would write differs from the files only by what people did to them, if it is of their minor version.
# After an upgrade that stopped half-way, that is the staged one.
minor() { echo "$1" | cut -d. -f1,2; }
for kubeadm in kubeadm "$STATE"/upgrade/*/kubeadm; do
  own=$("$kubeadm" version -o short 2> /dev/null) || continue
  [ "$(minor "$own")" != "$(minor "$VERSION")" ] || exec "$kubeadm" upgrade diff "$VERSION" --context-lines 100000
done
kubeadm version -o short 2> /dev/null || echo missing
exit "$NO_FITTING_KUBEADM"
