# Names one season on a cluster that lives as long as the job. It needs KubeRay 1.6 or later,
# the image of deploy/Dockerfile where the nodes can pull it, and a volume claim called `archive`.
#   kubectl apply -f deploy/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: onscreen-season
spec:
  entrypoint: >-
    onscreen name /archive/season-5 --gallery /archive/cast.db --out /archive/onscreen-out --cluster auto
  backoffLimit: 2 # A new attempt resumes from the finished spans.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true # The job asks for a core for each minute of video, up to 256.
    authOptions:
      mode: token # KubeRay makes the token, and gives it to every pod.
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        object-store-memory: "80000000"
        disable-usage-stats: "true"
      template:
        spec:
          securityContext:
            runAsNonRoot: true
            fsGroup: 1000
          containers:
            - name: head
              image: onscreen:0.2.0
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { cpu: "2", memory: 4Gi }
              volumeMounts:
                - { name: archive, mountPath: /archive }
          volumes:
            - name: archive
              persistentVolumeClaim: { claimName: archive }
    workerGroupSpecs:
      # Workers get the videos from the head. If the claim is ReadWriteMany, mount it here too.
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 32
        rayStartParams:
          object-store-memory: "80000000"
        template:
          spec:
            securityContext:
              runAsNonRoot: true
            containers:
              - name: worker
                image: onscreen:0.2.0
                resources:
                  requests: { cpu: "8", memory: 6Gi }
                  limits: { cpu: "8", memory: 6Gi }
