# Put your cluster's storm.yaml here, or fill this one in. "gale conf check FILE" judges each key.
storm.zookeeper.servers: [localhost]
nimbus.seeds: [localhost]
storm.local.dir: /var/lib/gale
storm.log.dir: /var/log/gale
supervisor.slots.ports: auto
