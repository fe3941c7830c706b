apiVersion: v1
kind: Service
metadata:
  name: bitnear
  labels:
    app.kubernetes.io/name: bitnear
spec:
  selector:
    app.kubernetes.io/name: bitnear
  ports:
    - name: http
      port: 8000
      targetPort: http
