# Application team: no infrastructure detail, no credentials.
apiVersion: fractal/v1
kind: LiveSystem
metadata: {group: shop, name: storefront}
spec:
  fractal: platform/three-tier@1.0.0
  environment: ocp
  inputs:
    image: registry.example.com/shop/storefront:1.4.2
    env: {LOG_LEVEL: info}
---
apiVersion: fractal/v1
kind: LiveSystem
metadata: {group: shop, name: billing}
spec:
  fractal: platform/app-server@1.0.0
  environment: dc1
