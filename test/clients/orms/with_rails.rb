require "active_record"

ActiveRecord::Base.establish_connection(adapter: "postgresql")
ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define do
  create_table :rails_photo, id: :bigint, default: -> { "next_id()" }
end

class Photo < ActiveRecord::Base
  self.table_name = "rails_photo"
end

puts Photo.find(Photo.create!.id).id

Photo.connection.execute("ALTER TABLE rails_photo ALTER id TYPE snowflake.snowflake_id_str")
Photo.reset_column_information
found = Photo.find(Photo.create!.id)
puts "#{found.id.class} #{found.id}"
