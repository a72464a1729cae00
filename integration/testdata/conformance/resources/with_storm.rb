require "./storm"

class Spout < Storm::Spout
  def open(conf, _context)
    @orders = conf["test.orders"].each.with_index(1).to_a
  end

  def nextTuple
    order, number = @orders.shift
    order ? emit(order, id: number) : sleep(0.2)
  end

  def ack(id) = emit(["ack", id], stream: "outcomes")

  def fail(id) = emit(["fail", id], stream: "outcomes")
end

class Bolt < Storm::Bolt
  def prepare(_conf, context)
    @name = context["componentid"]
  end

  def process(tup)
    if tup.stream == "__tick"
      emit(tup.values, stream: "ticks")
      return ack(tup)
    end
    order, value = tup.values
    case order
    when "fail" then return fail(tup)
    when "where" then value = [ENV["GREETING"], File.exist?("record.sh")]
    when "log" then logWarn("#{value} of #{@name}")
    when "error" then reportError("#{value} of #{@name}")
    when "metric" then send_msg_to_parent(command: "metrics", name: "weight", params: value)
    when "print" then puts("#{value} of #{@name}")
    end
    tasks = emit([value], anchor: tup)
    emit([tasks], anchor: tup) if order == "tasks"
    emit([value], anchor: tup, stream: "direct", direct_task: tasks[0]) if order == "direct"
    ack(tup)
  end
end

Object.const_get(ARGV[0]).new.run
