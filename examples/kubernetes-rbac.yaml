# All that rigwatch needs of the Kubernetes API: to list pods, for their names, containers and labels.
#
#   kubectl apply -f kubernetes-rbac.yaml
#
# Then run it in the namespace rigwatch with `serviceAccountName: rigwatch`. It asks only for the pods of
# the node in K8S_NODE_NAME, but RBAC cannot narrow a list to one node: the account can read every pod's spec.
apiVersion: v1
kind: Namespace
metadata:
  name: rigwatch
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rigwatch
  namespace: rigwatch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rigwatch
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rigwatch
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rigwatch
subjects:
  - kind: ServiceAccount
    name: rigwatch
    namespace: rigwatch
