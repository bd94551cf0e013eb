# Two workers. First build the image, put it where the cluster finds it, and make the REST users:
#   kubectl create secret generic millrace-users --from-literal=users.properties="admin=$(openssl rand -hex 24)"
# The API has no TLS here: put a mesh or an ingress in front of it, or give it an https listener.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: millrace
spec:
  replicas: 2
  selector:
    matchLabels: {app: millrace}
  template:
    metadata:
      labels: {app: millrace}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9404"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: millrace:latest
          imagePullPolicy: IfNotPresent
          env:
            - {name: CONNECT_BOOTSTRAP_SERVERS, value: "kafka:9092"}
            - {name: CONNECT_GROUP_ID, value: millrace}
            - {name: CONNECT_CONFIG_STORAGE_TOPIC, value: millrace-configs}
            - {name: CONNECT_OFFSET_STORAGE_TOPIC, value: millrace-offsets}
            - {name: CONNECT_STATUS_STORAGE_TOPIC, value: millrace-status}
            - {name: CONNECT_KEY_CONVERTER, value: org.apache.kafka.connect.json.JsonConverter}
            - {name: CONNECT_VALUE_CONVERTER, value: org.apache.kafka.connect.json.JsonConverter}
            - {name: CONNECT_MILLRACE_AUTH, value: basic}
            - {name: CONNECT_MILLRACE_AUTH_FILE, value: /etc/millrace/users.properties}
            - {name: CONNECT_MILLRACE_METRICS_LISTENER, value: "http://:9404"}
            - name: CONNECT_REST_ADVERTISED_HOST_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: rest, containerPort: 8083}
            - {name: metrics, containerPort: 9404}
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: users, mountPath: /etc/millrace, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: users, secret: {secretName: millrace-users}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: millrace
spec:
  selector: {app: millrace}
  ports:
    - {name: rest, port: 8083, targetPort: rest}
