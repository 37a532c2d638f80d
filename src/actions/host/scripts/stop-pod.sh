disable_manifest "$POD"
while pod_runs "$POD"; do sleep 0.2; done
