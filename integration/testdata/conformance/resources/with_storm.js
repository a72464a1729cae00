const fs = require('fs');
const storm = require('./storm');

class Spout extends storm.Spout {
  initialize(conf, context, done) {
    this.orders = conf['test.orders'];
    this.sent = 0;
    done();
  }

  activate(done) { done(); }

  deactivate(done) { done(); }

  nextTuple(done) {
    if (this.sent < this.orders.length) {
      this.emit({tuple: this.orders[this.sent], id: ++this.sent}, done);
    } else {
      setTimeout(done, 200);
    }
  }

  ack(id, done) { this.emit({tuple: ['ack', id], stream: 'outcomes'}, done); }

  fail(id, done) { this.emit({tuple: ['fail', id], stream: 'outcomes'}, done); }
}

class Bolt extends storm.BasicBolt {
  initialize(conf, context, done) {
    this.name = context.componentid;
    done();
  }

  process(tup, done) {
    if (tup.isTickTuple()) {
      return this.emit({tuple: tup.values, stream: 'ticks'}, () => done());
    }
    let [order, value] = tup.values;
    const text = `${value} of ${this.name}`;
    switch (order) {
      case 'fail': return done(new Error());
      case 'where': value = [process.env.GREETING, fs.existsSync('record.sh')]; break;
      case 'log': this.logWarn(text); break;
      case 'error': this.sendMsgToParent({command: 'error', msg: text}); break;
      case 'metric': this.sendMsgToParent({command: 'metrics', name: 'weight', params: value}); break;
      case 'print': console.log(text); break;
    }
    this.emit({tuple: [value], anchorTupleId: tup.id}, (tasks) => {
      if (order === 'tasks') {
        return this.emit({tuple: [tasks], anchorTupleId: tup.id}, () => done());
      }
      if (order === 'direct') {
        this.emitDirect({tuple: [value], anchorTupleId: tup.id, stream: 'direct', task: tasks[0]});
      }
      done();
    });
  }
}

new ({Spout, Bolt})[process.argv[2]]().run();
