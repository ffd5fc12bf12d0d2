# Platform engineer: a VM on its own network.
apiVersion: fractal/v1
kind: Fractal
metadata: {group: platform, name: app-server, version: 1.0.0}
spec:
  interface:
    inputs:
      cpus: {type: integer, default: 4, enum: [2, 4, 8]}
      memory: {type: string, default: 16Gi}
  blueprint:
    components:
      net:
        type: NetworkAndCompute.VirtualNetwork
        parameters: {network: apps}
      vm:
        type: NetworkAndCompute.VirtualMachine
        parameters:
          image: linux
          cpus: ${inputs.cpus}
          memory: ${inputs.memory}
        links:
          - {to: net, kind: network}
