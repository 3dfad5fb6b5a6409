# After `pip install ./examples/plugin`: eqclass serve --config examples/plugin/config.yaml
apiVersion: eqclass.extender/v1
kind: Config
plugins:
  - name: min-kernel
  - name: quiet-node
    settings: {maxCpuPercent: 50}
  - name: maintenance
    settings: {url: "http://127.0.0.1:9100/planned"}
    ttl: 5m
