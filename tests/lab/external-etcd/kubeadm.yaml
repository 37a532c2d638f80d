apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {name: "@NAME@"}
localAPIEndpoint: {advertiseAddress: "@ADDRESS@"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: "@VERSION@"
imageRepository: lab.test
etcd:
  local:
    imageTag: "@ETCD@"
    serverCertSANs: ["@ADDRESS@"]
    peerCertSANs: ["@ADDRESS@"]
    extraArgs:
      - {name: name, value: "@NAME@"}
      - {name: initial-cluster, value: "@CLUSTER@"}
      - {name: initial-cluster-state, value: new}
      - {name: listen-peer-urls, value: "https://@ADDRESS@:2380"}
      - {name: listen-client-urls, value: "https://@ADDRESS@:2379"}
      - {name: advertise-client-urls, value: "https://@ADDRESS@:2379"}
      - {name: initial-advertise-peer-urls, value: "https://@ADDRESS@:2380"}
