image: registry.example/shop/app:1
# For the Deployment alone.
webImage: ""
# With this, there is a Job that is no hook.
jobImage: ""
serviceType: ClusterIP
