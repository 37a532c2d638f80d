apiVersion: v1
kind: Pod
metadata: {name: nginx-proxy, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
    - name: nginx-proxy
      image: lab.test/nginx:1
      volumeMounts: [{mountPath: /etc/nginx, name: etc-nginx, readOnly: true}]
  volumes: [{name: etc-nginx, hostPath: {path: /etc/nginx}}]
