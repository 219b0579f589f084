# An extension API that the test serves from the machines' gateway.
apiVersion: v1
kind: Service
metadata: {name: echo}
spec:
  ports: [{port: 443}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: echo
  labels: {kubernetes.io/service-name: echo}
addressType: IPv4
endpoints: [{addresses: [10.250.0.1], conditions: {ready: true}}]
ports: [{name: "", port: 4443}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.echo.example.test}
spec:
  group: echo.example.test
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: default, name: echo}
